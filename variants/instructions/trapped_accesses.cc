#include "variants/instructions/trapped_accesses.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "interpose/protection.h"
#include "interpose/vector_state.h"
#include "interpose/x86/instruction.h"
#include "interpose/x86/processor_state.h"
#include "variants/engine/pipeline.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/outside_stores.h"
#include "variants/memory/write_watch.h"
#include "variants/scheduling/preemption.h"

namespace variants {
namespace {

using interpose::Event;
using interpose::Instruction;
using interpose::Registers;
using Page = std::array<std::byte, kPageSize>;

constexpr std::size_t kWidestAccess = 64;

// The part of one page that the instruction may use.
struct Window {
  MirrorMapping mapping;
  Range bytes;
  bool writes;
  alignas(8) Page before;

  Address page() const { return interpose::align_down(bytes.start); }
  std::uint64_t offset() const { return page() - mapping.origin; }
};

struct alignas(64) VectorState {
  std::array<std::uint64_t, 512> words;
};

// Only the thread that has the turn runs the program's code.
struct Access {
  Address faulting_address;
  int faulting_access;  // A PROT_ bit, or 0 if the last fault was for another reason.
  bool awaits_store;
  Registers registers;  // Before the instruction, as are the vectors.
  VectorState vectors;
  std::optional<Instruction> instruction;
  std::size_t window_count;
  std::array<Window, 4> windows;  // Two operands may each lie in two pages.

  std::span<Window> open_windows() { return std::span(windows).first(window_count); }
};
constinit Access current{};

std::optional<Instruction> instruction_at(Address address) {
  std::array<std::uint8_t, Instruction::kMaxSize> code{};
  return interpose::decode(
      std::span(code).first(interpose::copy_readable_part(code.data(), address, code.size())));
}

// The integer that the instruction stores, or combines with what is there. It is 0 for a constant.
std::optional<std::uint64_t> stored_value() {
  const std::optional<Instruction>& found = current.instruction;
  if (!found || !found->modrm) return std::nullopt;
  const auto is_one_of = [&](std::uint8_t map, std::initializer_list<std::uint8_t> opcodes) {
    return found->map == map && std::ranges::count(opcodes, found->opcode) != 0;
  };
  if (is_one_of(0, {0x80, 0x81, 0x83, 0xc6, 0xc7, 0xf6, 0xf7, 0xfe, 0xff}) || is_one_of(1, {0xba}))
    return 0;
  if ((found->map != 0 || found->opcode >= 0x40) && !is_one_of(0, {0x86, 0x87, 0x88, 0x89}) &&
      !is_one_of(1, {0xab, 0xb0, 0xb1, 0xb3, 0xbb, 0xc0, 0xc1}))
    return std::nullopt;
  const unsigned number = (found->rex & 4) << 1 | (*found->modrm >> 3 & 7);
  return interpose::general_registers(current.registers)[number];
}

void save_vectors(VectorState& state) {
  if (interpose::saved_vector_state_size() <= sizeof state)
    interpose::save_own_vector_state(&state);
}

// Gives a follower what the instruction has changed, in either variant.
void adopt_words(std::span<const std::uint64_t> leaders_before,
                 std::span<const std::uint64_t> leaders, std::span<const std::uint64_t> before,
                 std::span<std::uint64_t> own) {
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (leaders[i] != leaders_before[i] || own[i] != before[i])
      own[i] = the_variant.from_leader(leaders[i]);
  }
}

void share_registers(Call& call) {
  using Words = std::array<std::uint64_t, sizeof(Registers) / sizeof(std::uint64_t)>;
  Registers& registers = call.thread().registers;
  const auto before = std::bit_cast<Words>(current.registers);
  auto own = std::bit_cast<Words>(registers);
  std::array leaders = {before, own};
  share(call, leaders);
  if (!call.follows()) return;
  constexpr std::uint64_t kStatusFlags = 0x8d5;
  const std::uint64_t flags = registers.rflags;
  adopt_words(leaders[0], leaders[1], before, own);
  registers = std::bit_cast<Registers>(own);
  registers.rflags = (flags & ~kStatusFlags) | (leaders[1].back() & kStatusFlags);
}

void share_vectors(Call& call) {
  // These are the indexes of words in the standard form of XSAVE.
  constexpr std::array kRegisters = {Range{4, 52}, Range{72, VectorState{}.words.size()}};
  constexpr std::size_t kFeaturesInUse = 64;
  static constinit std::array<VectorState, 2> leaders{};
  static constinit VectorState own{};
  save_vectors(own);
  leaders = {current.vectors, own};
  share(call, leaders);
  if (!call.follows()) return;
  for (const auto [start, end] : kRegisters) {
    adopt_words(std::span(leaders[0].words).subspan(start),
                std::span(leaders[1].words).subspan(start),
                std::span(current.vectors.words).subspan(start),
                std::span(own.words).subspan(start, end - start));
  }
  own.words[kFeaturesInUse] |= leaders[1].words[kFeaturesInUse];
  interpose::restore_own_vector_state(&own);
}

void compare_store(Call& call, const Window& window) {
  const std::size_t start = window.bytes.start - window.page();
  alignas(8) Page own = window.before;
  copy_from_program(&own[start], window.bytes.start, window.bytes.size());
  alignas(8) Page leaders = own;
  share_bytes(call, &leaders[start], window.bytes.size());
  const std::optional<std::uint64_t> value = stored_value();
  std::uint64_t leaders_value = value.value_or(0);
  share(call, leaders_value);
  if (call.leads()) return note_trapped_store(window.mapping.mirror, window.offset(), own);

  for (std::size_t at = start; at < start + window.bytes.size(); ++at) {
    if (bytes_agree(window.mapping.mirror, leaders, own, at)) continue;
    const bool is_own_doing =
        value ? value != leaders_value && at < start + sizeof *value : own[at] != window.before[at];
    if (is_own_doing) {
      const MemoryDifference bytes{leaders,
                                   {address_of(own.data()), address_of(own.data()) + kPageSize},
                                   window.offset(),
                                   at};
      diverge(call, {.kind = DivergenceKind::kData,
                     .reason = "the variants have stored different bytes to a mapped file",
                     .memory = &bytes,
                     .is_about_earlier_data = true});
    }
    store(window.page() + at, leaders[at]);
  }
  call.replica.counters().bytes_compared.add(1);
}

bool has_changed(const Window& window) {
  const std::size_t size = window.bytes.size();
  return mvx_common_prefix(address_of(&window.before[window.bytes.start - window.page()]),
                           window.bytes.start, size) != static_cast<long>(size);
}

void close_windows(Replica& replica) {
  is_in_trapped_access = false;
  // A leader that has lost its followers meanwhile has opened all pages for good.
  for (const Window& window : current.open_windows()) {
    if (has_mirrors()) close_pages(replica, interpose::pages_of(window.page(), kPageSize));
  }
  current.window_count = 0;
}

// `has_stepped` is false if the monitor has done the instruction's work, from the copy of the page.
void finish(Replica& replica, bool has_stepped) {
  const std::span windows = current.open_windows();
  const bool writes = std::ranges::any_of(windows, &Window::writes);
  bool has_raced =
      has_stepped && replica.leads() && std::ranges::any_of(windows, [](const Window& window) {
        return !window.writes && has_changed(window);
      });
  Call call = make_pseudo_call(replica, protocol::Pseudo::kSharedAccess,
                               {writes ? 1U : 0U, windows.front().bytes.start});
  announce_event(call);
  for (const Window& window : windows) {
    if (window.writes) compare_store(call, window);
  }
  share(call, has_raced);
  if (writes || has_raced) share_registers(call);
  if (has_raced) share_vectors(call);
  if (replica.leads()) count_trapped_access(windows.front().mapping.mirror);
  close_windows(replica);
  let_others_run(call);
  replica.thread.trapped = false;  // No rewriting could have made it a fast call.

  end_event(call);
  if (replica.records()) replica.writer.publish();
}

// `rep movs` and `rep stos` would fault at each round, so the monitor does those in this page.
bool repeat_in_page(Replica& replica, Window& window) {
  constexpr std::uint64_t kDirectionFlag = 0x400;
  Registers& registers = replica.thread.registers;
  const unsigned size = current.instruction ? current.instruction->repeated_size() : 0;
  if (size == 0 || (registers.rflags & kDirectionFlag) != 0 || current.window_count != 1)
    return false;
  const bool is_copy = current.instruction && current.instruction->is_copy();
  const auto room_at = [](Address address) { return kPageSize - address % kPageSize; };
  const Address other = window.writes ? registers.rsi : registers.rdi;
  const interpose::Mapping* mapping = interpose::address_map().find(other);
  const int needed = window.writes ? PROT_READ : PROT_WRITE;
  if (is_copy && (mapping == nullptr || mapping->attributes.tag != 0 ||
                  (mapping->attributes.protection & needed) == 0))
    return false;
  const std::uint64_t count = std::min(
      registers.rcx,
      std::min(room_at(registers.rdi), is_copy ? room_at(registers.rsi) : kPageSize) / size);
  if (count == 0) return false;
  window.bytes.end = window.bytes.start + count * size;
  const Address shift = window.writes ? 0 : address_of(window.before.data()) - window.page();
  const OwnMemory own(window.before.data(), window.before.size());
  registers.rsi += shift;
  interpose::repeat_partly(registers, is_copy, size, count);
  registers.rsi -= shift;
  return true;
}

void open_window(Replica& replica, const MirrorMapping& mapping) {
  Thread& thread = replica.thread;
  const Address address = current.faulting_address;
  const Range page = interpose::pages_of(address, 1);
  if (current.window_count == 0) {
    current.registers = thread.registers;
    current.instruction = instruction_at(thread.registers.rip);
    save_vectors(current.vectors);
  }
  if (current.window_count == current.windows.size()) fail("an instruction uses too many pages");
  Window& window = current.windows[current.window_count++];
  window.mapping = mapping;
  window.bytes = {address, std::min(address + kWidestAccess, page.end)};
  window.writes = current.faulting_access == PROT_WRITE;
  interpose::protect_pages(page, PROT_READ | (window.writes ? PROT_WRITE : 0));
  const bool exists = copy_from_program(window.before.data(), page.start, kPageSize);
  if (exists && replica.records()) refill(replica, mapping.mirror, window.offset(), window.before);
  current.faulting_access = 0;
  exists&& repeat_in_page(replica, window) ? finish(replica, false)
                                           : interpose::start_stepping(thread);
}

// Returns false if the follower has missed the point of a pre-emption. It faults again afterwards.
bool await_record_of_access(Replica& replica) {
  // Other threads may enter the monitor meanwhile. After a handover the event starts again, and the
  // thread then has to make the access anew.
  Thread& thread = replica.thread;
  const auto fault = std::pair(current.faulting_address, current.faulting_access);
  is_in_trapped_access = false;
  thread.event = Event::kInterrupt;
  current.awaits_store = fault.second == PROT_WRITE;
  next_frame(replica);
  current.awaits_store = false;
  if (preempted_first(replica, 0)) return false;
  is_in_trapped_access = true;
  std::tie(current.faulting_address, current.faulting_access) = fault;
  return true;
}

}  // namespace

bool note_trapped_fault(Address address, int access) {
  const bool is_trapped = find_trapped_mapping(address, access).has_value();
  if (!is_trapped && !is_in_trapped_access) return false;
  current.faulting_address = address;
  current.faulting_access = is_trapped ? access : 0;
  is_in_trapped_access = true;
  return is_trapped;
}

bool awaits_trapped_store() { return current.awaits_store; }

bool TrappedAccessHooks::handle_event(Replica& replica) {
  Thread& thread = replica.thread;
  const bool has_stepped = thread.event == Event::kStep && current.window_count != 0;
  if (is_from_timer(thread) && !has_stepped && current.window_count != 0) return true;
  interpose::stop_stepping(thread);
  if (has_stepped && !replica.alone()) {
    finish(replica, true);
    return true;
  }
  const bool is_fault = thread.event == Event::kFault && current.faulting_access != 0;
  if (is_fault && replica.follows() && current.window_count == 0 &&
      !await_record_of_access(replica))
    return true;
  const std::optional<MirrorMapping> mapping =
      is_fault ? find_trapped_mapping(current.faulting_address, current.faulting_access)
               : std::nullopt;
  if (mapping) {
    open_window(replica, *mapping);
    return true;
  }
  // The mirror is no longer trapped, or the instruction has a fault of its own.

  current.faulting_access = 0;
  close_windows(replica);
  return is_fault || has_stepped;
}

}  // namespace variants
