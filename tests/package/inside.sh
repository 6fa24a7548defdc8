# shellcheck shell=bash
# What scripts/check-package runs as root in the booted container.
set -euo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl -u cachelens --no-pager; scrape' ERR
cd /opt/check
config=/etc/cachelens/cachelens.toml

step() { echo "== $*"; }
scrape() { curl -s http://127.0.0.1:9742/metrics; }
agent() { systemctl show -P MainPID cachelens; }

# await PATTERN [TEST]: waits for a series that matches, and whose value `v` passes the awk expression TEST.
await() {
  for _ in {1..180}; do
    scrape | awk -v pattern="$1" "\$0 ~ pattern { v = \$NF; if (${2:-1}) { print; found = 1 } } END { exit !found }" &&
      return
    sleep 1
  done
  return 1
}

step "Installing starts the service"
apt-get install -y -qq --no-install-recommends ./*.deb >/dev/null
systemctl is-enabled cachelens
await '^cachelens_collector_up.*replay' 'v == 1'
[[ $(stat -c %U "/proc/$(agent)") == cachelens ]]
grep -E '^(CapEff|NoNewPrivs|Seccomp):' "/proc/$(agent)/status"

step "The unit is valid and hardened"
systemd-analyze verify --man=no cachelens.service 2>&1 | tee complaints.txt
[[ ! -s complaints.txt ]]
systemd-analyze security --threshold=40 cachelens.service | tail -1

step "It finds and measures another user's program, whose binary is stripped and has been deleted"
install -D loops /srv/private/streamer
cp loops.debug /srv/private
chown -R nobody /srv/private
chmod 700 /srv/private
systemd-run --quiet --unit=streamer -p Type=exec -p User=nobody -p PrivateTmp=yes /srv/private/streamer sum:32M
rm /srv/private/streamer
await '^cachelens_cache_miss_ratio.*streamer.*l1d.*replay' 'v > 0.105 && v < 0.145'
await '^cachelens_function_cpu_ratio.*streamer.*sum_words' 'v > 0.9'
await '^cachelens_target_info.*streamer.service'
await '^cachelens_replay_hold_seconds_count' 'v > 0'

step "A report works"
cachelens report --unit streamer --duration 3s | tee report.txt
grep -q sum_words report.txt

step "A reload takes a good file, and refuses a bad one"
before=$(agent)
printf '[[target]]\nlabel = "renamed"\nunit = "streamer"\n' >>$config
systemctl reload cachelens
await '^cachelens_target_state.*renamed.*ok'
echo 'nonsense = 1' >>$config
if systemctl reload cachelens 2>/dev/null; then false; fi
[[ $(agent) == "$before" ]]
sed -i '$d' $config

step "An upgrade keeps the configuration, and restarts the service"
dpkg -i ./*.deb >/dev/null
await '^cachelens_target_info.*renamed'
[[ $(agent) != "$before" ]]

step "The man page, completion, rules and runbook are there"
zgrep -q -F 'replay\-budget' /usr/share/man/man1/cachelens.1.gz
# shellcheck source=config/completion.bash
source /usr/share/bash-completion/completions/cachelens
completes() {
  COMP_WORDS=(cachelens "${@:2}") COMP_CWORD=$(($# - 1))
  _cachelens cachelens "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
  [[ ${COMPREPLY[*]} == "$1" ]]
}
completes report rep
completes --duration report --du
completes html report --format h
completes streamer --name strea
ls /usr/share/cachelens/{prometheus/alerts.yml,grafana/dashboards/fleet.json} /usr/share/doc/cachelens/runbook.md

step "Purging stops it, and leaves nothing but the user"
apt-get purge -y -qq cachelens >/dev/null
if scrape; then false; fi
if find /etc /usr /lib/ /var/lib/systemd -name '*cachelens*' | grep .; then false; fi
systemctl is-active streamer

echo "All checks passed."
touch passed
