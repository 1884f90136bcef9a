// The calls that the monitor makes for itself, and how they get past a program's seccomp filter.
//
// The kernel gets each filter behind a prologue that admits them. The monitor refuses those calls
// to the program all the same, but hijacked code can jump into the monitor and make them. So the
// prologue admits only what acts on the caller, and for each thing that the filter lets the program
// do, what the monitor needs to do that thing. It admits no open and no executable mapping.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>

#include "variants/sandbox/bpf.h"

namespace variants {

inline constexpr std::size_t kMaxPrologueSize = 400;

// Under a prologue, a call with this number kills the process.
inline constexpr std::uint32_t kFatalCall = 0x3fffffff;

// Writes the program for the kernel. `channel` is the descriptor of the coordinator's socket.
bpf::Code add_prologue(bpf::Code filter, pid_t pid, int channel, std::span<sock_filter> room);

// Whether the prologue has to name that descriptor.
bool forbids_sending(bpf::Code filter);

// These two return a call that the monitor would need and that the filter forbids.
std::optional<std::uint32_t> forbidden_for_loading(bpf::Code filter);
std::optional<std::uint32_t> forbidden_for_handover(bpf::Code filter);

bool allows_exec(bpf::Code filter);

}  // namespace variants
