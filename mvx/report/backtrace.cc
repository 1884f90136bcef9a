#include "mvx/report/backtrace.h"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstring>

#include "mvx/elf/machine_code.h"

namespace mvx {
namespace {

// Leaves room for a sanitizer's frames, which are dropped.
constexpr std::size_t kMaxSteps = 2 * kMaxFrames;
constexpr pid_t kThread = 1;  // libdw wants some id.

// Where each of DWARF's registers is in Evidence::registers.
constexpr std::array<std::size_t, 17> kDwarfOrder = {13, 12, 14, 11, 9, 8, 10, kRsp, 0,
                                                     1,  2,  3,  4,  5, 6, 7,  kRip};

// One frame that is really on the stack.
struct Activation {
  std::uint64_t address;  // Inside the instruction that was running.
  std::uint64_t stack_pointer;
  bool is_interrupted = false;
};

struct Walk {
  const ThreadDump& dump;
  const Symbols& symbols;
  std::array<std::uint64_t, 18> registers;
  std::vector<Activation> activations{};
  bool has_restarted = false;  // The registers are those of a frame that has been searched for.

  bool read(std::uint64_t address, std::uint64_t& word) const {
    const std::uint64_t offset = address - dump.evidence.stack_start;
    const std::string& stack = dump.stack;
    if (offset > stack.size() || stack.size() - offset < sizeof word) return false;
    std::memcpy(&word, &stack[offset], sizeof word);
    return true;
  }
};

pid_t next_thread(Dwfl* /*session*/, void* walk, void** thread) {
  return std::exchange(*thread, walk) == nullptr ? kThread : 0;
}

bool get_thread(Dwfl* /*session*/, pid_t /*id*/, void* walk, void** thread) {
  *thread = walk;
  return true;
}

bool read_word(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* walk) {
  return static_cast<Walk*>(walk)->read(address, *word);
}

bool set_registers(Dwfl_Thread* thread, void* walk) {
  std::array<Dwarf_Word, kDwarfOrder.size()> values;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<Walk*>(walk)->registers[kDwarfOrder[i]];
  return dwfl_thread_state_registers(thread, 0, values.size(), values.data());
}

// Some code has no unwinding tables, as musl's. Its return address is taken to be the nearest word
// on the stack that follows a call which can have led to it.
bool search_for_caller(Walk& walk, const Activation& running) {
  constexpr std::uint64_t kLargestFrame = std::uint64_t{16} << 10;
  const std::uint64_t start = walk.symbols.function_at(running.address).start;
  std::uint64_t word = 0;
  for (std::uint64_t slot = running.stack_pointer;
       slot - running.stack_pointer < kLargestFrame && walk.read(slot, word); slot += sizeof word) {
    if (!walk.symbols.is_code(word - 1)) continue;
    const Symbols::Function caller = walk.symbols.function_at(word - 1);
    const std::optional<std::uint64_t> target = call_before(caller.code, caller.start, word);
    if (!target) continue;
    const Symbols::Function called = walk.symbols.function_at(*target);
    if (start != 0 && *target != start && !called.code.empty() &&
        !may_jump_to(called.code, called.start, start))
      continue;
    walk.registers[kRip] = word - 1;
    walk.registers[kRsp] = slot + sizeof word;
    return true;
  }
  return false;
}

int note_frame(Dwfl_Frame* frame, void* argument) {
  constexpr unsigned kDwarfRsp = 7;
  Walk& walk = *static_cast<Walk*>(argument);
  std::vector<Activation>& activations = walk.activations;
  Dwarf_Addr address = 0;
  Dwarf_Word stack_pointer = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
  dwfl_frame_reg(frame, kDwarfRsp, &stack_pointer);
  const bool is_first = std::exchange(walk.has_restarted, false) || activations.empty();
  activations.push_back({is_exact ? address : address - 1, stack_pointer, is_exact && !is_first});
  if (activations.size() == kMaxSteps) return DWARF_CB_ABORT;
  const std::uint64_t running = activations.back().address;
  walk.has_restarted = walk.symbols.is_code(running) && !walk.symbols.can_unwind(running) &&
                       search_for_caller(walk, activations.back());
  return walk.has_restarted ? DWARF_CB_ABORT : DWARF_CB_OK;
}

constexpr Dwfl_Thread_Callbacks kCallbacks{next_thread,   get_thread, read_word,
                                           set_registers, nullptr,    nullptr};

// A function that ends in a jump to another leaves no frame. It shows in its caller, whose call is
// not of the function that is running.
void add_tail_caller(Backtrace& backtrace, const Activation& caller, const Symbols& symbols) {
  if (caller.is_interrupted || is_runtime_module(symbols.symbol_at(caller.address).module)) return;
  const Symbols::Function calling = symbols.function_at(caller.address);
  const std::uint64_t target =
      call_before(calling.code, calling.start, caller.address + 1).value_or(0);
  if (std::optional<Frame> frame =
          tail_caller(symbols, target, backtrace.empty() ? nullptr : &backtrace.back())) {
    frame->stack_pointer = caller.stack_pointer - sizeof target;
    backtrace.push_back(*frame);
  }
}

}  // namespace

std::optional<Frame> tail_caller(const Symbols& symbols, std::uint64_t called,
                                 const Frame* running) {
  const Symbols::Function function = symbols.function_at(called);
  if (function.start != called || function.code.empty() || is_import_stub(function.code))
    return std::nullopt;
  Frame frame = symbols.frames_at(called).back();
  frame.has_left = true;
  if (running == nullptr) return frame;
  // The compiler may have moved a part of the function elsewhere.
  const bool is_running =
      running->address - called < function.code.size() ||
      (!frame.function.empty() && source_name(frame.function) == source_name(running->function));
  return is_running ? std::nullopt : std::optional(frame);
}

Backtrace unwind(const ThreadDump& dump, const Symbols& symbols, bool is_at_fault) {
  Walk walk{dump, symbols, dump.evidence.registers};
  std::uint64_t& rip = walk.registers[kRip];
  if (!is_at_fault) --rip;
  bool has_callee = false;
  // After a call through a bad pointer, or to a stub, the caller is on top of the stack.
  if (std::uint64_t top = 0;
      !symbols.is_code(rip) && walk.read(walk.registers[kRsp], top) && symbols.is_code(top - 1)) {
    rip = top - 1;
    walk.registers[kRsp] += sizeof top;
    has_callee = true;
  }
  if (dwfl_attach_state(symbols.session(), nullptr, kThread, &kCallbacks, &walk)) {
    for (std::size_t count = 0;
         count == 0 || (walk.has_restarted && walk.activations.size() >= count);) {
      count = walk.activations.size() + 1;
      dwfl_getthread_frames(symbols.session(), kThread, note_frame, &walk);
    }
  }
  if (walk.activations.empty()) walk.activations.push_back({rip, walk.registers[kRsp]});

  Backtrace backtrace;
  for (const Activation& activation : walk.activations) {
    if (backtrace.size() >= kMaxSteps) break;
    if (std::exchange(has_callee, true)) add_tail_caller(backtrace, activation, symbols);
    for (Frame& frame : symbols.frames_at(activation.address)) {
      frame.stack_pointer = activation.stack_pointer;
      frame.is_interrupted = activation.is_interrupted;
      backtrace.push_back(std::move(frame));
    }
  }
  drop_sanitizer_frames(backtrace);
  backtrace.resize(std::min(backtrace.size(), kMaxFrames));
  return backtrace;
}

}  // namespace mvx
