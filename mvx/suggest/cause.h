// Telling a difference that an update is bound to bring from a changed answer.
//
// This goes by what one sample looks like and what it is labelled as, and never by how many there
// are: a wrong answer is as regular as a new version.
#pragma once

#include <string_view>
#include <vector>

#include "mvx/suggest/sample.h"

namespace mvx::suggest {

enum class Cause {
  kUnknown,  // It may be a changed answer.
  // Each build always writes the same for these.
  kVersion,
  kBuildId,
  kBuildDate,
  // These vary.
  kPid,
  kTime,
  kCounter,
  kLength,
  kNumberInLog,
};

Cause find_cause(const Sample& sample, const Stream& stream);

inline bool varies(Cause cause) { return cause >= Cause::kPid; }
// Such as "a version".
std::string_view name_of(Cause cause);

// A number, which may have a sign, a fraction and a unit.
bool is_quantity(std::string_view text);
bool is_log(const Stream& stream);
// As protocol::is_in_word() has them.
std::vector<std::string_view> words_of(std::string_view text);
// Whether it has letters, and is likely to be the same on another day.
bool is_label(std::string_view word);

}  // namespace mvx::suggest
