// The handlers of rows with kFrequent. They are templates, so that they become part of the fast
// path, and leave all that is unusual to a function that stays out of it.
#pragma once

#include "variants/descriptors/kinds.h"
#include "variants/engine/pipeline.h"
#include "variants/proc/proc_files.h"

namespace variants {

// files.cc
[[gnu::noinline]] long open_file(Call& call, int flags);
[[gnu::noinline]] void take_signals(const Call& call, std::size_t size);
// signals.cc
[[gnu::noinline]] long wait_with_mask_at(Call& call, int index);

template <syscalls::Handler kName, AnyCall C>
  requires(kName == "open")
long handle(C& call) {
  const int flags = call.value_of(Meaning::kOpenFlags);
  const bool is_plain = syscalls::opens_for_reading(flags) &&
                        !may_be_in_proc(call.arguments[*call.description.paths]);
  return likely(is_plain) ? run_once(call) : open_file(call, flags);
}

template <syscalls::Handler kName, AnyCall C>
  requires(kName == "read")
long handle(C& call) {
  using enum DescriptorInfo::Kind;
  const DescriptorInfo::Kind kind = kind_of(call.replica, call.integer(0));
  if (unlikely(kind == kOwnCopy)) return out_of_line<read_own_copy>(call);
  const long result = run_once(call);
  if (unlikely(kind == kSignals) && result > 0) take_signals(call, result);
  return result;
}

template <syscalls::Handler kName, AnyCall C>
  requires(kName == "close")
long handle(C& call) {
  const long result = run_once(call);
  if (result != kNotStarted) forget_descriptors(call.replica, call.amount(0), call.amount(0));
  return result;
}

template <syscalls::Handler kName, AnyCall C>
  requires(kName == "wait_with_mask")
long handle(C& call) {
  const int index = call.description.index_of(Meaning::kSigset).value_or(0);
  return likely(call.arguments[index] == 0) ? run_once(call) : wait_with_mask_at(call, index);
}

}  // namespace variants
