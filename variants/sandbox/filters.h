// The seccomp filters that a program has installed.
//
// Every variant keeps them. Only the leader's kernel gets them, each behind a prologue (see
// own_calls.h), and a follower's when it is promoted. The threads and children of the thread that
// installs one share it, so a filter never changes once it is in a chain, and is never freed.
#pragma once

#include <optional>
#include <span>

#include "variants/engine/exec_state.h"
#include "variants/sandbox/bpf.h"
#include "variants/state/replica.h"

namespace variants {

struct Filter {
  enum class Mode : std::uint8_t {
    kKernel,
    kStrict,  // It stands for SECCOMP_MODE_STRICT.
    kWaived,  // The kernel cannot have it, so only the monitor applies it.
  };

  // `size` instructions follow, and then room for the same with a prologue.
  static Filter& make(std::uint16_t size);

  std::span<sock_filter> room_for_code() {
    return {reinterpret_cast<sock_filter*>(this + 1), size};
  }
  bpf::Code code() const { return {reinterpret_cast<const sock_filter*>(this + 1), size}; }
  bpf::Code kernels_code() const { return {code().data() + size, kernels_size}; }
  // This and both programs, which hold no pointer but `previous`.
  std::span<const std::byte> bytes() const;

  const Filter* previous = nullptr;
  std::uint32_t flags = 0;  // As for seccomp(2).
  std::uint16_t size = 0;
  std::uint16_t kernels_size = 0;  // 0 until a kernel of this variant's has it.
  Mode mode = Mode::kKernel;
  bool by_prctl = false;
};

// What one thread has confined itself with.
struct Sandbox {
  const Filter* filters = nullptr;    // The newest.
  const Filter* installed = nullptr;  // The newest that the kernel has for this thread.
  bool has_landlock = false;
};

Sandbox& sandbox_of(const ThreadVariables& thread);

// The action that wins among a chain's, with its data. `culprit` gets the filter that gave it.
std::uint32_t judge(const Filter* chain, std::uint32_t number,
                    const interpose::syscalls::Arguments& arguments, std::uint64_t site,
                    const Filter** culprit);
// The same with the prologues, for a call that the thread is about to make for real.
std::uint32_t kernels_verdict(const Sandbox& sandbox, std::uint32_t number,
                              const interpose::syscalls::Arguments& arguments);

// Gives a filter to the kernel. Returns what seccomp(2) does.
long install(Replica& replica, const Filter& filter, std::uint32_t flags);
// Makes a thread's calls go by its filters: after a change to them, and in a new thread or program.
void apply_sandbox(Replica& replica, const Sandbox& sandbox);

// At stage::CrossingExec.
void carry_sandbox(Replica& replica, ExecState& state);

// What `find`, from own_calls.h, finds for the first filter of a chain for which it finds anything.
std::optional<std::uint32_t> forbidden_by(const Filter* chain,
                                          std::optional<std::uint32_t> (*find)(bpf::Code));

// For a follower that is being promoted. One thread installs what all threads of the process have
// in common, so that SECCOMP_FILTER_FLAG_TSYNC keeps working, and then each thread the rest of its
// own.
bool may_install_filters(const Replica& replica);
void install_common_filters(Replica& replica);
void install_own_filters(Replica& replica);

// For a snapshot. The follower's kernel has none of the filters.
void carry_filters(Carrier& carrier, Replica& replica);

}  // namespace variants
