// What the interposer needs from the code that it is linked with, which decides what calls do.
#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/syscalls/table.h"
#include "interpose/thread.h"

namespace interpose {

// Each of these three returns in order to run the program, from `thread.registers`.

// The monitor has been executed. `kernel_stack` points at argc.
void start_program(Thread& thread, const std::uint64_t* kernel_stack);
// A thread that spawn_thread() made is running, with all signals blocked.
void start_child(Thread& thread);
// See `thread.event`.
void handle_event(Thread& thread);

// A site that entered with `event` has got its own bytes back, and may still run.
void handle_undone_patch(Event event);

// The guest may have faulted on RDTSC or CPUID. Returns false if those did not trap.
bool lift_instruction_traps(Thread& thread);

// The program or the monitor has met a page that denies `access`, which is one of the PROT_ bits.
// Returns true if the handler had protected that page, and the instruction can now be repeated.
// This runs in the real signal handler.
bool claim_page_fault(Thread& thread, Address address, int access, bool in_monitor);

// A process that ignores signals that relays has got a signal. This runs in the real signal
// handler.
void relay_signal(Thread& thread, const siginfo_t& info);

// The thread has been told to end, or if it `is_last` to keep only its pid. This runs in the real
// signal handler, and returns only to refuse.
void retire(Thread& thread, bool is_last);

// The thread has been asked where it is. `registers` are the program's. This runs in the real
// signal handler.
void inspect(Thread& thread, const Registers& registers, bool in_monitor);

// Makes a call as if the program had. The loader reads and maps files this way.
long call_for_program(Thread& thread, std::uint32_t number, const syscalls::Arguments& arguments);

// The program wants something that isolation cannot guard. Returns whether it is to have that all
// the same. This may run in the real signal handler.
bool lets_isolation_lapse(Thread& thread, std::string_view cause);

// Whether a file that is mapped with a tag gets its contents only afterwards.
bool fills_tagged_files();

// The monitor cannot go on.
[[noreturn, gnu::noinline]] void fail(std::string_view reason);

}  // namespace interpose
