// Keeps data as text. A report holds whatever was sent to the program.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mvx::view {

// In lower case, padded with zeros.
std::string to_hex(std::uint64_t value, std::size_t digits = 1);

// The size of the character that `bytes` starts with, or 0 if that is not UTF-8.
std::size_t character_size(std::string_view bytes);

// Spells out invalid UTF-8, controls, and characters that are invisible or reorder their line.
std::string printable(std::string_view bytes);
std::vector<std::string> printable_lines(std::string_view bytes);

// For an element's content or a quoted attribute. `text` must be printable.
std::string escape_html(std::string_view text);

// For JSON. Spells out only the bytes that are not UTF-8.
std::string valid_utf8(std::string_view bytes);

// A `file:` URI for an absolute path, and a relative reference for any other.
std::string uri_of(std::string_view path);

}  // namespace mvx::view
