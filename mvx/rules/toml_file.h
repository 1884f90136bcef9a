// A TOML file as plain values that know their lines. toml++ is slow to compile, so it stays behind
// this header.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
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

// The file's top-level table. Throws a Mistake.
Setting read_toml(const std::filesystem::path& path);

void sort_by_place(std::vector<Setting>& settings);

}  // namespace mvx
