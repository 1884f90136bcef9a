#include "interpose/guest.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <new>

#include "interpose/guest_calls.h"
#include "interpose/handler.h"
#include "interpose/lock.h"
#include "interpose/program_memory.h"
#include "interpose/signals.h"
#include "interpose/spawn.h"
#include "interpose/vector_state.h"

extern "C" {
long mvx_call_guest(interpose::Address function, const void* argument, interpose::Address stack,
                    void** frame);
void mvx_resume_guest(const interpose::Registers* registers, void** frame);
[[noreturn]] void mvx_leave_guest(void* frame);
}

namespace interpose {
namespace {

constexpr std::size_t kFirstStackSize = 8 * kMiB;
// Its strings and its pointers to them each have this much room at the top.
constexpr std::size_t kStringsSize = 2 * kMiB;
constexpr std::size_t kVectorAreaSize = 4 * kPageSize;
constexpr std::size_t kBelowParkedFrame = 256;

constinit bool can_write_fs = false;
constinit bool is_exiting = false;
// That of the guest's first thread, which is borrowed in order to make others.
constinit GuestContext first_context;
constinit Lock first_context_lock;

Address read_fs() {
  Address base = 0;
  if (!can_write_fs) sys(SYS_arch_prctl, ARCH_GET_FS, &base);
  if (can_write_fs) asm volatile("rdfsbase %0" : "=r"(base));
  return base;
}

void write_fs(Address base) {
  if (!can_write_fs) sys(SYS_arch_prctl, ARCH_SET_FS, base);
  if (can_write_fs) asm volatile("wrfsbase %0" : : "r"(base) : "memory");
}

Address allocate(Thread& thread, std::size_t size) {
  const long start = call_for_guest(
      thread, SYS_mmap, {0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX});
  if (failed(start)) fail("no memory for a plugin");
  return start;
}

// Keeps what the monitor otherwise leaves alone while the guest's code runs.
template <typename Run>
long visit(Thread& thread, Address fs, Run run) {
  GuestThread& guest = thread.guest;
  if (guest.vector_area == 0) guest.vector_area = allocate(thread, kVectorAreaSize);
  const Address programs_fs = read_fs();
  stash_vector_state(guest.vector_area);
  write_fs(fs);
  guest.is_running = true;
  if (is_isolated) selector_of(thread) = SELECTOR_BLOCK;
  const long result = run(&guest.monitor_frame);
  if (is_isolated) selector_of(thread) = SELECTOR_ALLOW;
  guest.is_running = false;
  write_fs(programs_fs);
  unstash_vector_state(guest.vector_area);
  return result;
}

// Runs the guest from `thread.guest.birth` until it parks.
GuestContext run_until_parked(Thread& thread, Address fs) {
  visit(thread, fs, [&](void** frame) {
    mvx_resume_guest(&thread.guest.birth, frame);
    return 0;
  });
  return thread.guest.context;
}

long call_in(Thread& thread, GuestContext context, Address function, const void* argument) {
  return visit(thread, context.fs, [&](void** frame) {
    return mvx_call_guest(function, argument, context.stack, frame);
  });
}

Image load_interpreter(Thread& thread, const Image& image) {
  const auto segments = std::span(reinterpret_cast<const Elf64_Phdr*>(image.program_headers),
                                  image.program_header_count);
  const auto found = std::ranges::find(segments, PT_INTERP, &Elf64_Phdr::p_type);
  const ScopedDescriptor file(sys(SYS_open, image.bias + found->p_vaddr, O_RDONLY | O_CLOEXEC));
  if (!file.valid()) fail("cannot open the dynamic linker for a plugin");
  return load_image(thread, file.get(), call_for_guest);
}

// Returns the stack pointer.
Address build_stack(Thread& thread, const GuestProgram& program,
                    std::span<const Elf64_auxv_t> overrides) {
  const OwnMemory own(guest_range());
  const Address text = allocate(thread, kFirstStackSize) + kFirstStackSize - kStringsSize;
  const Address end =
      text + std::max(sys(SYS_pread64, program.strings, text, kStringsSize / 16, 0), 0L);
  auto* const first = reinterpret_cast<std::uint64_t*>(text - kStringsSize);
  std::uint64_t* word = first + 1;
  for (Address at = text; at < end; at += string_length(at, end - at).value_or(0) + 1) {
    const bool ends_arguments = *first == 0 && load<char>(at) == '\0';
    if (ends_arguments) *first = word - first - 1;
    *word++ = ends_arguments ? 0 : at;
  }
  auto* entry = reinterpret_cast<Elf64_auxv_t*>(word + 1);
  // A dynamic linker takes the last entry of each type, and getauxval the first.
  for (const Elf64_auxv_t& given : program.auxiliary) {
    if (std::ranges::count(overrides, given.a_type, &Elf64_auxv_t::a_type) == 0) *entry++ = given;
  }
  std::ranges::copy(overrides, entry);
  return address_of(first);
}

void run_own_thread(Thread& thread) {
  thread.guest.is_running = true;
  apply_real_mask(~kTrapSignals);
  if (is_isolated) selector_of(thread) = SELECTOR_BLOCK;
  mvx_resume_guest(&thread.registers, &thread.guest.monitor_frame);
  for (;;) sys(SYS_exit, 0);
}

long clone_thread(Thread& thread, const Registers& registers) {
  const CloneRequest request{registers.rdi, registers.rsi, registers.rdx, registers.r10,
                             registers.r8};
  if ((request.flags & CLONE_THREAD) == 0) return -ENOSYS;
  Registers birth = registers;
  birth.rax = 0;
  birth.rsp = request.stack_pointer;
  if (std::exchange(thread.guest.awaits_birth, false)) {
    thread.guest.birth = birth;
    thread.guest.context.fs = request.tls;
    thread.guest.clear_tid = request.child_tid;
    store(request.parent_tid, thread.real_tid);
    return thread.real_tid;
  }
  the_lock.lock();
  long result = -ENOMEM;
  if (Thread* child = prepare_thread(thread, request)) {
    child->registers = birth;
    child->guest.clear_tid = request.child_tid;
    child->guest.main = run_own_thread;
    // It is none of the program's threads.
    child->own_process = *thread.process;
    child->process = &child->own_process;
    result = spawn_thread(*child, request);
    if (failed(result)) child->alive = 0;
  }
  the_lock.unlock();
  return result;
}

[[noreturn]] void give_up(std::string_view reason) {
  while (is_exiting) sys(SYS_pause);
  fail(reason);
}

}  // namespace

void start_guest(Thread& thread, const GuestProgram& program) {
  const auto features = std::ranges::find(program.auxiliary, AT_HWCAP2, &Elf64_auxv_t::a_type);
  can_write_fs =
      features != program.auxiliary.end() && (features->a_un.a_val & HWCAP2_FSGSBASE) != 0;
  discard_guest(thread);
  const Image image = load_image(thread, program.executable, call_for_guest);
  const Image interpreter = load_interpreter(thread, image);
  const Elf64_auxv_t overrides[] = {{AT_PHDR, {image.program_headers}},
                                    {AT_PHNUM, {image.program_header_count}},
                                    {AT_BASE, {interpreter.bias}},
                                    {AT_ENTRY, {image.entry}},
                                    program.extra};
  thread.guest.birth.rip = interpreter.entry;
  thread.guest.birth.rsp = build_stack(thread, program, overrides);
  first_context = run_until_parked(thread, 0);
  thread.guest.context = {};
}

void park_guest() {
  GuestThread& guest = current_thread().guest;
  guest.context = {align_down(address_of(__builtin_frame_address(0)) - kBelowParkedFrame, 16),
                   read_fs()};
  mvx_leave_guest(guest.monitor_frame);
}

void enter_guest(Thread& thread, Address create_thread) {
  thread.guest.awaits_birth = true;
  first_context_lock.lock();
  call_in(thread, first_context, create_thread, nullptr);
  first_context_lock.unlock();
  if (thread.guest.awaits_birth) fail("no memory for a plugin");
  run_until_parked(thread, thread.guest.context.fs);
}

long call_guest(Thread& thread, Address function, const void* argument) {
  return call_in(thread, thread.guest.context, function, argument);
}

void leave_guest(Thread& thread) {
  call_for_guest(thread, SYS_munmap, {thread.guest.vector_area, kVectorAreaSize});
  thread.guest = {};
}

void expect_guest_to_exit() { is_exiting = true; }

void discard_guest(Thread& thread) {
  reset_guest_resources(*thread.process);
  new (&first_context_lock) Lock;
  is_exiting = false;
  thread.guest = {};
}

void handle_guest_trap(Thread& thread, const siginfo_t& info, Registers& registers) {
  if (info.si_signo != SIGSYS) {
    if (info.si_code != SI_KERNEL || !lift_instruction_traps(thread))
      give_up("a plugin has crashed");
    return;
  }
  const auto number = static_cast<std::uint32_t>(info.si_syscall);
  const OwnMemory own(guest_range());
  if (number == SYS_clone) {
    registers.rax = clone_thread(thread, registers);
  } else if (number == SYS_exit || number == SYS_exit_group) {
    if (number == SYS_exit_group && !is_exiting) fail("a plugin has called exit");
    if (store(thread.guest.clear_tid, 0)) sys(SYS_futex, thread.guest.clear_tid, FUTEX_WAKE, 1);
    registers.rip = reinterpret_cast<Address>(mvx_leave_guest);
    registers.rdi = address_of(thread.guest.monitor_frame);
  } else {
    registers.rax = call_for_guest(
        thread, number,
        {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9});
  }
}

}  // namespace interpose
