// A thread's registers, stack and modules, read from a file of evidence and made safe to use.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mvx/base/descriptor.h"
#include "variants/protocol/evidence.h"

namespace mvx {

// In the order of Evidence::registers.
inline constexpr std::array<std::string_view, 18> kRegisterNames = {
    "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rdi",
    "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "rflags"};
inline constexpr std::size_t kRsp = 15;
inline constexpr std::size_t kRip = 16;

// Its sizes are in range and its names end in a NUL. What it says may still be false.
struct ThreadDump {
  protocol::Evidence evidence{};
  std::vector<protocol::Module> modules;
  std::string stack;
  std::string sanitizer_text;
};

// Null if there is no file, or it does not even hold an Evidence.
std::unique_ptr<const ThreadDump> read_dump(const Descriptor* file);

}  // namespace mvx
