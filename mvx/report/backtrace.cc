#include "mvx/report/backtrace.h"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstring>

namespace mvx {
namespace {

// Leaves room for a sanitizer's frames, which are dropped.
constexpr std::size_t kMaxSteps = 2 * kMaxFrames;
constexpr pid_t kThread = 1;  // libdw wants some id.

// Where each of DWARF's registers is in Evidence::registers.
constexpr std::array<std::size_t, 17> kDwarfOrder = {13, 12, 14, 11, 9, 8, 10, kRsp, 0,
                                                     1,  2,  3,  4,  5, 6, 7,  kRip};

struct Walk {
  const ThreadDump& dump;
  std::array<std::uint64_t, 18> registers;
  std::vector<std::uint64_t> addresses{};  // Each is inside the instruction that was running.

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

int note_frame(Dwfl_Frame* frame, void* walk) {
  std::vector<std::uint64_t>& addresses = static_cast<Walk*>(walk)->addresses;
  Dwarf_Addr address = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
  addresses.push_back(is_exact ? address : address - 1);
  return addresses.size() < kMaxSteps ? DWARF_CB_OK : DWARF_CB_ABORT;
}

constexpr Dwfl_Thread_Callbacks kCallbacks{next_thread,   get_thread, read_word,
                                           set_registers, nullptr,    nullptr};

}  // namespace

Backtrace unwind(const ThreadDump& dump, const Symbols& symbols, bool is_at_fault) {
  Walk walk{dump, dump.evidence.registers};
  std::uint64_t& rip = walk.registers[kRip];
  if (!is_at_fault) --rip;
  // After a call through a bad pointer, or to a stub, the caller is on top of the stack.
  if (std::uint64_t top = 0;
      !symbols.is_code(rip) && walk.read(walk.registers[kRsp], top) && symbols.is_code(top - 1)) {
    rip = top - 1;
    walk.registers[kRsp] += sizeof top;
  }
  if (dwfl_attach_state(symbols.session(), nullptr, kThread, &kCallbacks, &walk))
    dwfl_getthread_frames(symbols.session(), kThread, note_frame, &walk);
  if (walk.addresses.empty()) walk.addresses.push_back(rip);

  Backtrace backtrace;
  for (const std::uint64_t address : walk.addresses) {
    if (backtrace.size() >= kMaxSteps) break;
    std::ranges::move(symbols.frames_at(address), std::back_inserter(backtrace));
  }
  drop_sanitizer_frames(backtrace);
  backtrace.resize(std::min(backtrace.size(), kMaxFrames));
  return backtrace;
}

}  // namespace mvx
