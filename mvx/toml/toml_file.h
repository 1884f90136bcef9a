// A TOML file as plain values that know their lines. toml++ is slow to compile, so it stays behind
// this header.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace mvx {

struct Setting {
  enum class Type { kInteger, kBoolean, kString, kList, kTable, kOther };

  // Each throws a Mistake if the type is another.
  std::int64_t integer() const;
  bool boolean() const;
  const std::string& string() const;
  const std::vector<Setting>& list() const;

  std::string key;  // In lower case. The items of a list have the list's.
  unsigned line = 0;
  unsigned column = 0;
  Type type = Type::kOther;
  std::int64_t number = 0;
  std::string text;
  std::vector<Setting> items;  // Of a list or a table, in the file's order.
};

// What is wrong with a file's contents.
struct Mistake {
  template <typename... Arguments>
  Mistake(unsigned line, fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : line(line), cause(fmt::format(format, std::forward<Arguments>(arguments)...)) {}

  unsigned line;  // 0 if it is about the whole file.
  std::string cause;
};

using Keys = std::initializer_list<std::string_view>;

// Throws an Error if the file cannot be read, or is too large.
std::string read_toml_text(const std::filesystem::path& path);

// Parses a file that has lists of tables of these kinds, and perhaps its format, and visits each
// table in the file's order. A Mistake, also one of the visitor's, becomes an Error that names the
// line.
void parse_tables(const std::string& text, const std::string& name, int format,
                  std::span<const std::string_view> kinds,
                  const std::function<void(const Setting&)>& visit);

// A TOML string in printable ASCII, with its quotes.
std::string spell_text(std::string_view text);

// Null if the table lacks the key.
const Setting* find_setting(const Setting& table, std::string_view key);

// These two throw a Mistake.
const Setting& require(const Setting& table, std::string_view key);
void allow_only(const Setting& table, Keys keys);

}  // namespace mvx
