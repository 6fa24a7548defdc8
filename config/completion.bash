# shellcheck shell=bash
# Completion for cachelens. Commands, flags and their choices come from the program's own help.

_cachelens() {
  local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} choices help i
  COMPREPLY=()
  if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
    choices=$("$program" --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p')
  else
    for ((i = 2; i < COMP_CWORD; i++)); do
      [[ ${COMP_WORDS[i]} == -- ]] || continue
      ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
      return
    done
    [[ $command != -* ]] || command=serve
    help=$("$program" "$command" --help 2>/dev/null)
    if [[ $word == -* ]]; then
      choices=$(sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p' <<<"$help")
    elif [[ $previous == --user ]]; then
      choices=$(compgen -u)
    elif [[ $previous == --name ]]; then
      choices=$(sort -u /proc/[0-9]*/comm 2>/dev/null)
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
      choices=$(sed -n "s/^  $previous [^ ]*{\(.*\)}.*/\1/p" <<<"$help" | tr , '\n')
    fi
  fi
  # Not compgen -W, which would run a command in the name of a process.
  local choice
  while IFS= read -r choice; do
    [[ -z $choice || $choice != "$word"* ]] || printf -v "COMPREPLY[${#COMPREPLY[@]}]" %q "$choice"
  done <<<"${choices-}"
}

complete -o default -F _cachelens cachelens
