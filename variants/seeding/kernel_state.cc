#include "variants/seeding/kernel_state.h"

#include <linux/capability.h>
#include <linux/membarrier.h>
#include <sys/prctl.h>

#include "interpose/memory_locks.h"

namespace variants {
namespace {

struct Option {
  int get;
  int set;
  bool answers_in_memory = false;
};
// The last two are PR_GET_MEMORY_MERGE and PR_GET_MDWE, which older headers lack.
constexpr std::array<Option, 8> kOptions = {{{PR_GET_DUMPABLE, PR_SET_DUMPABLE},
                                             {PR_GET_KEEPCAPS, PR_SET_KEEPCAPS},
                                             {PR_GET_SECUREBITS, PR_SET_SECUREBITS},
                                             {PR_GET_NO_NEW_PRIVS, PR_SET_NO_NEW_PRIVS},
                                             {PR_GET_THP_DISABLE, PR_SET_THP_DISABLE},
                                             {PR_GET_CHILD_SUBREAPER, PR_SET_CHILD_SUBREAPER, true},
                                             {68, 67},
                                             {66, 65}}};
constexpr int kGetBarrierRegistrations = 1 << 9;
constexpr std::uint32_t kQueryPersonality = UINT32_MAX;

long value_of(Option option) {
  int answer = 0;
  const long result =
      sys(SYS_prctl, option.get, option.answers_in_memory ? &answer : nullptr, 0, 0, 0);
  return option.answers_in_memory && !failed(result) ? answer : result;
}

void set_capabilities(std::uint64_t effective, const protocol::Credentials& credentials) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto half = [&](unsigned shift) {
    return __user_cap_data_struct{static_cast<std::uint32_t>(effective >> shift),
                                  static_cast<std::uint32_t>(credentials.permitted >> shift),
                                  static_cast<std::uint32_t>(credentials.inheritable >> shift)};
  };
  const std::array halves = {half(0), half(32)};
  sys(SYS_capset, &header, halves.data());
}

// A call that fails leaves the process as mvx was started, as it would in any follower. A promotion
// compares the outcome.
void take_credentials(const protocol::Credentials& credentials) {
  const auto& [real_user, user, saved_user, file_user] = credentials.users;
  const auto& [real_group, group, saved_group, file_group] = credentials.groups;
  for (unsigned i = 0; i < 64; ++i) {
    if ((credentials.bounding >> i & 1) == 0) sys(SYS_prctl, PR_CAPBSET_DROP, i, 0, 0, 0);
  }
  sys(SYS_setgroups, credentials.extra_group_count, credentials.extra_groups.data());
  sys(SYS_setresgid, real_group, group, saved_group);
  sys(SYS_setfsgid, file_group);
  sys(SYS_prctl, PR_SET_KEEPCAPS, 1, 0, 0, 0);
  sys(SYS_setresuid, real_user, user, saved_user);
  sys(SYS_prctl, PR_SET_KEEPCAPS, 0, 0, 0, 0);
  set_capabilities(credentials.permitted, credentials);
  sys(SYS_setfsuid, file_user);
  set_capabilities(credentials.effective, credentials);
  for (unsigned i = 0; i < 64; ++i) {
    if ((credentials.ambient >> i & 1) != 0)
      sys(SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, i, 0, 0);
  }
}

}  // namespace

KernelState read_kernel_state() {
  KernelState state{.options = {},
                    .personality = sys(SYS_personality, kQueryPersonality),
                    .barriers = sys(SYS_membarrier, kGetBarrierRegistrations, 0, 0),
                    .memory_locks = interpose::flags_for_new_memory()};
  std::ranges::transform(kOptions, state.options.begin(), value_of);
  return state;
}

void keep_secrets(const KernelState& state) {
  static_assert(kOptions.front().get == PR_GET_DUMPABLE);
  if (state.options.front() != 1) sys(SYS_prctl, PR_SET_DUMPABLE, 0);
}

bool take_kernel_state(const KernelState& state) {
  bool has_all = true;
  for (std::size_t i = 0; i < kOptions.size(); ++i) {
    if (!failed(state.options[i]) && value_of(kOptions[i]) != state.options[i])
      has_all &= !failed(sys(SYS_prctl, kOptions[i].set, state.options[i], 0, 0, 0));
  }
  if (!failed(state.personality)) sys(SYS_personality, state.personality);
  if (!the_variant.may_hand_over()) return has_all;

  // Before Linux 6.3 there is no asking, but a registration does no harm.
  for (const int registration :
       {MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED,
        MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE}) {
    if (failed(state.barriers) || (state.barriers & registration) != 0)
      sys(SYS_membarrier, registration, 0, 0);
  }
  return has_all && (state.memory_locks == 0 ||
                     !failed(interpose::lock_all_memory(static_cast<int>(state.memory_locks))));
}

void take_session(const protocol::PlannedProcess& plan) {
  if (!the_variant.may_hand_over()) return;
  // The first process leads a group of its own, and has to leave that before setsid.
  if (plan.leads_session && sys(SYS_getpgid, 0) == sys(SYS_getpid))
    sys(SYS_setpgid, 0, settings().group);
  if (plan.leads_session) sys(SYS_setsid);
  if (plan.leads_group) sys(SYS_setpgid, 0, 0);
}

// Of the limits, only that on the stack makes a follower act otherwise. It may need the other hard
// limits when it is promoted.
void take_limits_and_credentials(const protocol::PlannedProcess& plan) {
  for (int resource = 0; const rlimit leaders : plan.limits) {
    rlimit own{};
    sys(SYS_getrlimit, resource, &own);
    if (leaders.rlim_max > own.rlim_max)
      interpose::set_own_limit(resource, {own.rlim_cur, leaders.rlim_max});
    if (resource == RLIMIT_STACK && leaders.rlim_max != 0)
      interpose::set_own_limit(resource, leaders);
    ++resource;
  }
  if (!plan.credentials.are_own) take_credentials(plan.credentials);
}

}  // namespace variants
