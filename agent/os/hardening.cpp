#include "os/hardening.hpp"

#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <vector>

#include "process/access.hpp"

namespace cachelens {
namespace {

using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;

bool is_permitted(const Capabilities& set, cap_value_t capability) {
  cap_flag_value_t value = CAP_CLEAR;
  ::cap_get_flag(set.get(), capability, CAP_PERMITTED, &value);
  return value == CAP_SET;
}

/// Of the capabilities in `had`, makes effective those in `wanted`, and permits only them unless it is a
/// trial.
Result<> restrict_to(const Capabilities& had, const std::vector<cap_value_t>& wanted, bool trial) {
  const Capabilities set{trial ? ::cap_dup(had.get()) : ::cap_init(), ::cap_free};
  ::cap_clear_flag(set.get(), CAP_EFFECTIVE);
  for (const cap_value_t capability : wanted) {
    if (!is_permitted(had, capability)) continue;
    for (const cap_flag_t flag : {CAP_EFFECTIVE, CAP_PERMITTED})
      ::cap_set_flag(set.get(), flag, 1, &capability, CAP_SET);
  }
  if (::cap_set_proc(set.get()) != 0) return fail_errno("cannot drop capabilities", errno);
  return {};
}

Result<> drop_capabilities(Duties duties) {
  const Capabilities had{::cap_get_proc(), ::cap_free};
  if (!had) return fail_errno("cannot read capabilities", errno);
  // A process that has none has nothing to drop, and its sandbox may not allow the call.
  if (::cap_compare(had.get(), Capabilities{::cap_init(), ::cap_free}.get()) == 0) return {};
  std::vector<cap_value_t> wanted{CAP_PERFMON,  CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_CHECKPOINT_RESTORE,
                                  CAP_SYS_NICE, CAP_IPC_LOCK};
  if (duties.binds_low_port) wanted.push_back(CAP_NET_BIND_SERVICE);
  if (duties.writes_file) wanted.insert(wanted.end(), {CAP_DAC_OVERRIDE, CAP_CHOWN, CAP_FOWNER});
  // Docker grants the stronger of these two, and not the weaker.
  if (!is_permitted(had, CAP_DAC_READ_SEARCH)) wanted.push_back(CAP_DAC_OVERRIDE);
  // Kernels before 5.8, and Debian's at perf_event_paranoid 3, want CAP_SYS_ADMIN for perf events.
  const bool enough = restrict_to(had, wanted, true) && try_access(Privileged::kernel_events, 0);
  if (!enough || !is_permitted(had, CAP_PERFMON)) wanted.push_back(CAP_SYS_ADMIN);
  return restrict_to(had, wanted, false);
}

}  // namespace

Result<> harden(Duties duties) {
  // Targets' memory passes through this process, so it must leave no core, and let no peer read it.
  const rlimit no_core{0, 0};
  if (::prctl(PR_SET_DUMPABLE, 0) != 0 || ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return fail_errno("cannot make the agent non-dumpable", errno);
  }
  ::setrlimit(RLIMIT_CORE, &no_core);
  if (rlimit descriptors{}; ::getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    descriptors.rlim_cur = descriptors.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &descriptors);
  }
  return drop_capabilities(duties);
}

std::size_t descriptor_limit() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<rlim_t>(descriptors.rlim_cur, 1 << 20);
}

}  // namespace cachelens
