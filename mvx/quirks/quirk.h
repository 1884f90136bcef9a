// What particular programs and libraries need so that their variants agree. Each need is an entry
// in table.cc or in a user's file, and names one of a few general mechanisms, which
// variants/quirks/ carries out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "variants/protocol/known_file.h"

namespace mvx {

enum class Mechanism : std::uint8_t {
  // The names are those of functions, which are detoured. protocol::Detour says what then happens.
  kShareOutput = static_cast<int>(protocol::Detour::Kind::kOutput),
  kShareInput = static_cast<int>(protocol::Detour::Kind::kSeed),
  kStaleInput = static_cast<int>(protocol::Detour::Kind::kStaleInput),
  kRunInTurn = static_cast<int>(protocol::Detour::Kind::kInTurn),
  kShareSeedRegister = static_cast<int>(protocol::Detour::Kind::kSeedInEax),
  kShareResult = static_cast<int>(protocol::Detour::Kind::kResult),
  kCountCalls = static_cast<int>(protocol::Detour::Kind::kCounted),
  kPlaintext = static_cast<int>(protocol::Detour::Kind::kPlaintext),
  kPlaintextWithCount = static_cast<int>(protocol::Detour::Kind::kPlaintextWithCount),
  kEndOfPlaintext = static_cast<int>(protocol::Detour::Kind::kEndOfPlaintext),
  // The name is the start of a string constant. The detour is at each call that follows a use of
  // it.
  kShareString = static_cast<int>(protocol::Detour::Kind::kString),
  // The names are those of functions again.
  kAllocates = static_cast<int>(protocol::Detour::Kind::kAllocates),
  kAllocatesCleared = static_cast<int>(protocol::Detour::Kind::kAllocatesCleared),
  kReallocates = static_cast<int>(protocol::Detour::Kind::kReallocates),
  kFrees = static_cast<int>(protocol::Detour::Kind::kFrees),
  kSkip = static_cast<int>(protocol::Detour::Kind::kSkipped),
  // A file with a function whose name ends so holds an allocator, whose state gets the same
  // addresses in all variants.
  kCommonAddresses,
  // A file with such a function holds a runtime, so its process gets the code layout.
  kCodeLayout,
  // A file with such a function gets the same address in all variants.
  kCommonImage,

  // The name is a part of the paths of files that may hold stale pointers. It counts only in a
  // program that has a function with kStaleInput.
  kStaleFile,
  // The name is NAME=VALUE. It is set where CPUID cannot hide RDRAND, unless the user has set it.
  kHideRandomInstructions,
};

using Names = std::vector<std::string>;

struct Quirk {
  std::string program;
  Mechanism mechanism;
  Names names{};
  // Which of the function's arguments give its buffer.
  std::uint8_t buffer_argument = 0;
  std::uint8_t size_argument = 0;
  // The detour comes after this many direct calls, counted from the start of the function.
  int calls_before = 0;
  // kCodeLayout also applies to a file that is or needs a library whose name starts so, to one with
  // such a section, and to the files with these real paths.
  Names libraries{};
  Names sections{};
  Names executables{};
};

using Quirks = std::vector<Quirk>;

Quirks built_in_quirks();

Quirks quirks_with(const Quirks& quirks, Mechanism wanted);

}  // namespace mvx
