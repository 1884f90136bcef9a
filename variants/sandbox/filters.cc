#include "variants/sandbox/filters.h"

#include <sys/prctl.h>

#include <new>
#include <utility>

#include "variants/engine/stages.h"
#include "variants/sandbox/own_calls.h"
#include "variants/state/buffer.h"

namespace variants {
namespace {

MVX_PER_THREAD PerThread<Sandbox> sandboxes;

template <typename GetCode>
std::uint32_t run_chain(const Filter* chain, GetCode get_code, std::uint32_t number,
                        const Arguments& arguments, std::uint64_t site, const Filter** culprit) {
  std::uint32_t winner = SECCOMP_RET_ALLOW;
  for (const Filter* filter = chain; filter != nullptr; filter = filter->previous) {
    const bpf::Code code = get_code(*filter);
    if (code.empty()) continue;
    // The lowest action wins, as a signed number. Among equal ones the newest filter's data does.
    const std::uint32_t verdict = bpf::run(code, number, arguments, site);
    if (static_cast<std::int32_t>(bpf::action_of(verdict)) >=
        static_cast<std::int32_t>(bpf::action_of(winner)))
      continue;
    winner = verdict;
    if (culprit != nullptr) *culprit = filter;
  }
  return winner;
}

bool would_be_let_through(long number, const Arguments& arguments) {
  const Sandbox& sandbox = sandbox_of(Replica::of(interpose::current_thread()));
  return is_not_fatal(number, arguments) &&
         bpf::lets_through(kernels_verdict(sandbox, number, arguments));
}

bool contains(const Filter* chain, const Filter* wanted) {
  while (chain != wanted && chain != nullptr) chain = chain->previous;
  return chain == wanted;
}

// Installs what the thread lacks of a chain, oldest first.
void install_up_to(Replica& replica, const Filter* newest, std::uint32_t flags) {
  while (!contains(sandbox_of(replica).installed, newest)) {
    const Filter* next = newest;
    while (next->previous != sandbox_of(replica).installed && next->previous != nullptr)
      next = next->previous;
    if (install(replica, *next, (next->flags & ~SECCOMP_FILTER_FLAG_TSYNC) | flags) != 0)
      fail("the new leader cannot install the program's seccomp filter");
    apply_sandbox(replica, {sandbox_of(replica).filters, next, sandbox_of(replica).has_landlock});
  }
}

}  // namespace

Sandbox& sandbox_of(const ThreadVariables& thread) { return sandboxes.of(thread); }

Filter& Filter::make(std::uint16_t size) {
  Buffer memory;
  return *new (memory.extend(sizeof(Filter) + (2 * size + kMaxPrologueSize) * sizeof(sock_filter)))
      Filter{.size = size};
}

std::span<const std::byte> Filter::bytes() const {
  return {reinterpret_cast<const std::byte*>(this),
          sizeof *this + (size + kernels_size) * sizeof(sock_filter)};
}

std::uint32_t judge(const Filter* chain, std::uint32_t number, const Arguments& arguments,
                    std::uint64_t site, const Filter** culprit) {
  const auto own_code = [](const Filter& filter) { return filter.code(); };
  return run_chain(chain, own_code, number, arguments, site, culprit);
}

std::uint32_t kernels_verdict(const Sandbox& sandbox, std::uint32_t number,
                              const Arguments& arguments) {
  const auto kernels_code = [](const Filter& filter) { return filter.kernels_code(); };
  return run_chain(sandbox.installed, kernels_code, number, arguments, 0, nullptr);
}

long install(Replica& replica, const Filter& filter, std::uint32_t flags) {
  if (filter.mode == Filter::Mode::kWaived) return 0;
  interpose::Process& process = *replica.thread.process;
  if (filter.kernels_size == 0) {
    auto& whole = const_cast<Filter&>(filter);
    const std::span room(whole.room_for_code().data() + filter.size,
                         filter.size + kMaxPrologueSize);
    whole.kernels_size =
        add_prologue(filter.code(), process.real_pid, process.hidden[Hidden::kChannel], room)
            .size();
  }
  // Unlike a filter, strict mode takes no privilege. It leaves no way to see this flag.
  if (filter.mode == Filter::Mode::kStrict) sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const sock_fprog program{filter.kernels_size,
                           const_cast<sock_filter*>(filter.kernels_code().data())};
  // An earlier filter may allow only one of prctl and seccomp, so the monitor uses the one that the
  // program has.
  return filter.by_prctl && flags == 0
             ? sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0)
             : sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

void apply_sandbox(Replica& replica, const Sandbox& sandbox) {
  sandbox_of(replica) = sandbox;
  if (sandbox.filters == nullptr) return;
  review_features(replica);
  if (sandbox.installed != nullptr) interpose::may_call = would_be_let_through;
  for (const Filter* filter = sandbox.installed; filter != nullptr; filter = filter->previous) {
    if (filter->kernels_size != 0 && forbids_sending(filter->code()))
      replica.hidden().pin(Hidden::kChannel);
  }
}

void carry_sandbox(Replica& replica, ExecState& state) {
  // In the new monitor the old one's pointers only tell which filter is which.
  Sandbox old = sandbox_of(replica);
  state.carry(old);
  Sandbox sandbox{.has_landlock = old.has_landlock};
  const Filter** link = &sandbox.filters;
  for (const Filter* next = old.filters; next != nullptr;) {
    Filter header = state.is_saving() ? *next : Filter{};
    state.carry(header);
    Filter& filter = state.is_saving() ? const_cast<Filter&>(*next) : Filter::make(header.size);
    state.carry_bytes({reinterpret_cast<std::byte*>(&filter), header.bytes().size()});
    if (next == old.installed) sandbox.installed = &filter;
    next = filter.previous;
    *std::exchange(link, &filter.previous) = &filter;
  }
  apply_sandbox(replica, sandbox);
}

std::optional<std::uint32_t> forbidden_by(const Filter* chain,
                                          std::optional<std::uint32_t> (*find)(bpf::Code)) {
  for (; chain != nullptr; chain = chain->previous) {
    if (chain->mode == Filter::Mode::kWaived) continue;
    if (const std::optional<std::uint32_t> number = find(chain->code())) return number;
  }
  return std::nullopt;
}

bool may_install_filters(const Replica& replica) {
  bool has_all = true;
  for_each_sibling(replica, [&](const Replica& sibling) {
    has_all &= sandbox_of(sibling).filters == sandbox_of(sibling).installed;
  });
  if (has_all) return true;
  // The kernel checks the caller's privileges before it finds that it cannot read the program.
  const sock_fprog unreadable{1, nullptr};
  return sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &unreadable) == -EINVAL;
}

void install_common_filters(Replica& replica) {
  const Filter* common = sandbox_of(replica).filters;
  for_each_sibling(replica, [&](const Replica& sibling) {
    while (!contains(sandbox_of(sibling).filters, common)) common = common->previous;
  });
  if (contains(sandbox_of(replica).installed, common)) return;
  const bool has_siblings = replica.process->thread_count > 1;
  install_up_to(replica, common, has_siblings ? SECCOMP_FILTER_FLAG_TSYNC : 0);
  for_each_sibling(replica, [&](Replica& sibling) { sandbox_of(sibling).installed = common; });
}

void install_own_filters(Replica& replica) {
  install_up_to(replica, sandbox_of(replica).filters, 0);
}

void carry_filters(Carrier& carrier, Replica& replica) {
  Sandbox& sandbox = sandbox_of(replica);
  carrier.carry(sandbox.has_landlock);
  for (const Filter** link = &sandbox.filters; !carrier.has_failed();) {
    std::uint16_t size = *link != nullptr ? (*link)->size : 0;
    carrier.carry(size);
    if (size == 0) break;
    Filter& filter =
        *link != nullptr && carrier.is_saving() ? const_cast<Filter&>(**link) : Filter::make(size);
    carrier.carry(filter.flags, filter.mode, filter.by_prctl);
    carrier.carry_bytes(std::as_writable_bytes(filter.room_for_code()));
    *std::exchange(link, &filter.previous) = &filter;
  }
}

}  // namespace variants
