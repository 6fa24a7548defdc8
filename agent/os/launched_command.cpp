#include "os/launched_command.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace cachelens {
namespace {

[[noreturn]] void execute_when_released(int channel, char* const* words) {
  if (char go = 0; ::read(channel, &go, 1) == 1) {
    ::execvp(words[0], words);
    const int code = errno;
    ::send(channel, &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

std::optional<int> wait_for(pid_t pid, int options) {
  siginfo_t end{};
  if (::waitid(P_PID, pid, &end, WEXITED | options) != 0 || end.si_pid == 0) return std::nullopt;
  return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

}  // namespace

Result<LaunchedCommand> LaunchedCommand::fork(const std::vector<std::string>& words, bool output_to_stderr,
                                              const sigset_t& mask) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("cannot run " + words.front(), errno);
  }
  Descriptor ours{ends[0]};
  const Descriptor theirs{ends[1]};
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the status would be lost
  const pid_t pid = ::fork();
  if (const int code = errno; pid < 0) return fail_errno("cannot run " + words.front(), code);
  if (pid == 0) {
    ::close(ours.get());
    if (output_to_stderr) ::dup2(STDERR_FILENO, STDOUT_FILENO);
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    execute_when_released(theirs.get(), arguments.data());
  }
  return LaunchedCommand{pid, words.front(), std::move(ours)};
}

Result<> LaunchedCommand::release() {
  const Descriptor channel = std::move(channel_);
  int code = 0;
  ::send(channel.get(), "!", 1, MSG_NOSIGNAL);
  if (::read(channel.get(), &code, sizeof code) <= 0) return {};  // exec closed the other end
  wait();
  return fail_errno("cannot run " + program_, code);
}

std::optional<int> LaunchedCommand::status() const { return wait_for(pid_, WNOHANG | WNOWAIT); }

int LaunchedCommand::wait() const { return wait_for(pid_, 0).value_or(1); }

}  // namespace cachelens
