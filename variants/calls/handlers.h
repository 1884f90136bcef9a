// The handlers of the calls that the table marks as special, by the file that they are in. Each
// gets an announced call, runs in every variant, and returns the result for the program.
#pragma once

#include "variants/call.h"

namespace variants {

// memory.cc
long handle_mmap(Call& call);
long handle_munmap(Call& call);
long handle_mprotect(Call& call);
long handle_madvise(Call& call);
long handle_mremap(Call& call);
long handle_brk(Call& call);
long handle_mlockall(Call& call);

// system_v.cc
long handle_shmat(Call& call);
long handle_shmdt(Call& call);
long handle_semctl(Call& call);

// clocks.cc
long handle_clock(Call& call);

// signals.cc
long handle_sigaction(Call& call);
long handle_sigprocmask(Call& call);
long handle_sigreturn(Call& call);
long handle_sigaltstack(Call& call);
long handle_sigpending(Call& call);
long handle_sigtimedwait(Call& call);
long handle_wait_with_mask(Call& call, std::size_t mask_index);
long handle_pselect(Call& call);
long handle_timer_create(Call& call);
long handle_timer_call(Call& call);

// descriptors.cc
long handle_open(Call& call);
long handle_truncate(Call& call);
long handle_read(Call& call);
long handle_close(Call& call);
long handle_close_range(Call& call);
long handle_close_on_exec(Call& call);
long handle_dup(Call& call);
long handle_dup_onto(Call& call);
long handle_pair(Call& call, std::size_t index);
long handle_signalfd(Call& call);
long handle_transfer(Call& call, std::size_t target_index, long error);

// odd_arguments.cc
long handle_ioctl(Call& call);
long handle_setsockopt(Call& call);
long handle_capabilities(Call& call);
long handle_mq_open(Call& call);
long handle_mq_notify(Call& call);

// clone.cc and exec.cc
long handle_clone(Call& call);
long handle_exec(Call& call);

// thread_state.cc
long handle_prctl(Call& call);
long handle_arch_prctl(Call& call);
long handle_set_tid_address(Call& call);
long handle_set_robust_list(Call& call);
long handle_get_robust_list(Call& call);
long handle_set_limit(Call& call);
long handle_namespace_change(Call& call);

}  // namespace variants
