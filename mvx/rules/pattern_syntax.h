// How patterns are written in a rules file.
#pragma once

#include <string>
#include <string_view>

#include "variants/protocol/pattern.h"

namespace mvx {

// These two throw an Error that has the cause, but no place.
protocol::Pattern parse_bytes(std::string_view text);
protocol::Pattern parse_glob(std::string_view text);

// TOML strings in printable ASCII, with their quotes, that match these tokens of a Pattern, or this
// name.
std::string spell_pattern(std::u16string_view tokens);
std::string spell_glob(std::string_view name);

}  // namespace mvx
