#include "mvx/rules/toml_file.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "mvx/descriptor.h"
#include "mvx/error.h"

#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 8
// Some of the parser's assertions fail on malformed input, which it reports properly without them.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

namespace mvx {
namespace {

using Type = Setting::Type;

constexpr std::size_t kLargestFile = 1 << 20;
constexpr std::size_t kLongestLine = 4096;
constexpr int kDeepest = 8;

// A pipe or a device has no size to ask for.
std::string contents_of(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file.valid()) throw Mistake{0, describe_errno(errno)};
  std::string text(kLargestFile + 1, '\0');
  for (std::size_t size = 0; size < text.size();) {
    const ssize_t count = read(file.get(), &text[size], text.size() - size);
    if (count == 0) return text.substr(0, size);
    if (count < 0 && errno != EINTR) throw Mistake{0, describe_errno(errno)};
    if (count > 0) size += count;
  }
  throw Mistake{0, "the file is larger than 1 MiB"};
}

// toml++ recurses once for each part of a dotted key, with no limit of its own.
void refuse_long_lines(std::string_view text) {
  for (unsigned line = 1; text.size() > kLongestLine; ++line) {
    const std::size_t size = text.find('\n');
    if (size > kLongestLine) {
      throw Mistake{line, fmt::format("the line is longer than {} bytes", kLongestLine)};
    }
    text.remove_prefix(size + 1);
  }
}

Setting convert(const toml::node& node, const std::string& key, int depth) {
  Setting setting;
  setting.key = key;
  setting.line = node.source().begin.line;
  setting.column = node.source().begin.column;
  if (depth > kDeepest) return setting;
  if (const auto* integer = node.as_integer()) {
    setting.type = Type::kInteger;
    setting.number = integer->get();
  } else if (const auto* boolean = node.as_boolean()) {
    setting.type = Type::kBoolean;
    setting.number = boolean->get();
  } else if (const auto* string = node.as_string()) {
    setting.type = Type::kString;
    setting.text = string->get();
  } else if (const auto* list = node.as_array()) {
    setting.type = Type::kList;
    for (const toml::node& item : *list) setting.items.push_back(convert(item, key, depth + 1));
  } else if (const auto* table = node.as_table()) {
    setting.type = Type::kTable;
    for (const auto& [name, item] : *table) {
      setting.items.push_back(convert(item, lower_case(name.str()), depth + 1));
    }
    sort_by_place(setting.items);
  }
  return setting;
}

void expect(const Setting& setting, Type type, std::string_view what) {
  if (setting.type == type) return;
  throw Mistake{setting.line, fmt::format("{} must be {}", excerpt(setting.key), what)};
}

}  // namespace

std::int64_t Setting::integer() const {
  expect(*this, Type::kInteger, "an integer");
  return number;
}

bool Setting::boolean() const {
  expect(*this, Type::kBoolean, "true or false");
  return number != 0;
}

const std::string& Setting::string() const {
  expect(*this, Type::kString, "a string");
  return text;
}

const std::vector<Setting>& Setting::list() const {
  expect(*this, Type::kList, "a list in [brackets]");
  return items;
}

Setting read_toml(const std::filesystem::path& path) {
  const std::string text = contents_of(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Mistake{1, "the file is in UTF-16; save it as UTF-8"};
  }
  refuse_long_lines(text);
  try {
    return convert(toml::parse(text), "", 0);
  } catch (const toml::parse_error& error) {
    throw Mistake{error.source().begin.line, printable(error.description())};
  }
}

void sort_by_place(std::vector<Setting>& settings) {
  std::ranges::sort(settings, {},
                    [](const Setting& setting) { return std::pair(setting.line, setting.column); });
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return quote(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

std::string printable(std::string_view text) {
  const bool plain =
      std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
  return plain && !text.empty() ? std::string(text) : quote(text);
}

}  // namespace mvx
