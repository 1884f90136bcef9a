// Which memory has which key.
#include <elf.h>

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/isolation.h"
#include "interpose/isolation/gate.h"
#include "interpose/isolation/scanner.h"
#include "interpose/loader.h"
#include "interpose/traps.h"

namespace interpose {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

void close_image() {
  const Address base = monitor_code().start;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(base);
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(base + header.e_phoff), header.e_phnum)) {
    const int protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    if (segment.p_type == PT_LOAD)
      set_key(pages_of(base + segment.p_vaddr, segment.p_memsz), protection, Key::kMonitor);
  }
}

// The name of the file is at the top.
void close_kernel_stack(const std::uint64_t* stack) {
  const auto auxiliary = KernelStack(stack).auxiliary;
  const std::string_view name = reinterpret_cast<const char*>(
      std::ranges::find(auxiliary, AT_EXECFN, &Elf64_auxv_t::a_type)->a_un.a_val);
  set_key({align_down(address_of(stack)), align_up(address_of(name.data()) + name.size() + 1)},
          kReadWrite | PROT_GROWSDOWN, Key::kMonitor);
}

}  // namespace

[[gnu::used]] constinit bool is_isolated = false;

void start_isolation(Thread& thread, const std::uint64_t* kernel_stack) {
  // A new process has no key, and gets the lowest first.
  for (const Key key : {Key::kMonitor, Key::kReadOnly}) {
    if (sys(SYS_pkey_alloc, 0, 0) != static_cast<long>(key)) fail("cannot get a protection key");
  }
  is_isolated = true;
  stub_base = THREAD_MAILBOX;
  lowest_guarded = guest_range().start;
  open_zero = address_of(&thread) + THREAD_SELECTOR + 1;
  close_image();
  close_kernel_stack(kernel_stack);
  set_key(thread.block(), kReadWrite, Key::kMonitor);
  open_mailbox(thread);
}

bool has_stray_key_instruction() {
  const Range all = monitor_code();
  const Range gates{address_of(mvx_isolated_gate), address_of(mvx_trespass)};
  for (Address at = all.start;; ++at) {
    const auto found =
        find_key_instruction({reinterpret_cast<const std::uint8_t*>(at), all.end - at});
    if (!found) return false;
    at += *found;
    if (!gates.contains(at) && at != address_of(mvx_checked_xrstor) + 1) return true;
  }
}

void open_mailbox(Thread& thread) {
  set_key(pages_of(address_of(&thread) + THREAD_SELECTOR, 1), kReadWrite, Key::kReadOnly);
  set_key(pages_of(address_of(&thread) + THREAD_MAILBOX, 1), kReadWrite, Key::kProgram);
  thread.is_isolated = true;
  selector_of(thread) = SELECTOR_ALLOW;
  in_mailbox(thread, THREAD_GATE) = address_of(mvx_isolated_gate);
  in_mailbox<Event>(thread, THREAD_EVENT) = Event::kNone;
}

long try_key(Range pages, int protection, Key key) {
  return sys(SYS_pkey_mprotect, pages.start, pages.size(), protection, key);
}

void set_key(Range pages, int protection, Key key) {
  if (failed(try_key(pages, protection, key))) fail("cannot give memory its protection key");
}

// Another thread could use the pages before they have the key.
long map_own_memory(Address address, std::size_t size, int protection, int flags, int file,
                    std::uint64_t offset) {
  const long result =
      sys(SYS_mmap, address, size, is_isolated ? PROT_NONE : protection, flags, file, offset);
  if (!is_isolated || failed(result)) return result;
  const long error = try_key(pages_of(result, size), protection, Key::kMonitor);
  if (failed(error)) sys(SYS_munmap, result, size);
  return failed(error) ? error : result;
}

bool is_guarded_here(Range range, bool writes) {
  const Thread& thread = current_thread();
  const auto is_in = [&](Range allowed) {
    return allowed.contains(range.start) && range.size() <= allowed.end - range.start;
  };
  if (!writes && is_in(pages_of(open_zero, 1))) return false;
  // A plugin may change a call's input, and may get that from another plugin.
  if (thread.guest.is_running && (is_in(thread.staging) || is_in(guest_range()))) return false;
  return overlaps_monitor({range.start, range.start + 1}) && range.size() != 0 &&
         !is_in(thread.own_memory) && (writes || !is_in(thread.staging));
}

}  // namespace interpose
