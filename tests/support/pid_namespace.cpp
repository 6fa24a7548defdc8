#include "support/pid_namespace.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <string>

namespace cachelens::test {
namespace {

bool isolated = false;

/// Forks, and returns in the child. The parent waits for every child, and ends as that one did.
void continue_in_child() {
  const pid_t child = ::fork();
  if (child == 0) return static_cast<void>(::prctl(PR_SET_PDEATHSIG, SIGKILL));
  int status = 0;
  for (pid_t ended = 0; ended != child && ended >= 0;) ended = ::wait(&status);
  ::_exit(child > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

bool enter() {
  const std::string user = std::to_string(::geteuid());
  const std::string group = std::to_string(::getegid());
  if (::unshare(CLONE_NEWPID | CLONE_NEWNS | (user == "0" ? 0 : CLONE_NEWUSER)) != 0) return false;
  if (user != "0") {
    std::ofstream{"/proc/self/setgroups"} << "deny";
    std::ofstream{"/proc/self/uid_map"} << user + ' ' + user + " 1";
    std::ofstream{"/proc/self/gid_map"} << group + ' ' + group + " 1";
  }
  continue_in_child();
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      ::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    return false;
  }
  continue_in_child();  // process 1 stays behind to wait for orphans
  return true;
}

}  // namespace

PidNamespace::PidNamespace() {
  if (isolated) return;
  std::fflush(nullptr);
  // There is no way back from half way, so a child tries first.
  const pid_t trial = ::fork();
  if (trial == 0) ::_exit(enter() ? 0 : 1);
  int status = 1;
  ::waitpid(trial, &status, 0);
  isolated = status == 0 && enter();
}

bool PidNamespace::entered() { return isolated; }

}  // namespace cachelens::test
