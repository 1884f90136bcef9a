// The names of constants and flags, spelt and ordered as strace has them.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "interpose/syscalls/meanings.h"
#include "mvx/trace/text.h"

namespace mvx::trace {

using interpose::syscalls::Meaning;

// It applies if the bits of `mask` are `value`, and no earlier name has taken them.
struct Name {
  std::uint32_t value;
  std::uint32_t mask;
  const char* text;
};

struct Names {
  // For the remark on a value without a name. Without it, such a value is printed in decimal.
  const char* prefix = nullptr;
  std::initializer_list<Name> list;
};

struct Named {
  Names names;
  std::uint64_t value;  // Only the low 32 bits count.
};

Text& operator<<(Text& out, const Named& named);

// The list is empty if the meaning is not one of the named constants and flags.
Names names_for(Meaning meaning);
Names protocols_of(int family);
Names options_of(int level);

// For the fields of structures.
extern const Names kActionFlagNames, kCloneFlagNames, kControlMessageNames, kEpollEventNames,
    kFileSystemNames, kFileTypeNames, kLockTypeNames, kMountFlagNames, kNotificationNames,
    kPollEventNames, kStackFlagNames, kStatxAttributeNames;
extern const Names kInputModeNames, kOutputModeNames, kControlModeNames, kLocalModeNames;

}  // namespace mvx::trace
