#include "mvx/view/report_file.h"

#include <charconv>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/view/escape.h"

namespace mvx::view {
namespace {

constexpr std::size_t kMaxSize = 1 << 20;
// Printing JSON recurses, and finding a key takes time in proportion to the keys before it.
constexpr int kMaxDepth = 32;
constexpr int kMaxKeys = 20'000;

std::string read_bytes(const std::string& path) {
  // Before opening, which can block on a FIFO or have an effect on a device.
  const std::optional<struct stat> status = status_of(path);
  if (status && !S_ISREG(status->st_mode)) throw Error("not a regular file");
  const std::optional<std::string> bytes = read_file(path, kMaxSize, O_NONBLOCK);
  if (!bytes) throw Error(describe_errno(errno));
  if (bytes->size() > kMaxSize) throw Error("larger than 1 MiB");
  if (bytes->empty()) throw Error("the file is empty");
  return *bytes;
}

// Whether `text` starts with the escape for half of a surrogate pair.
bool starts_with_half(std::string_view text, unsigned half) {
  unsigned code = 0;
  if (text.size() >= 6 && text.starts_with("\\u"))
    std::from_chars(text.data() + 2, text.data() + 6, code, 16);
  return (code & 0xfc00) == half;
}

// Moves one character or escape of a string from `rest` to `text`.
void take_character(std::string_view& rest, std::string& text) {
  constexpr unsigned kHigh = 0xd800;
  constexpr unsigned kLow = 0xdc00;
  std::size_t size = character_size(rest);
  if (size == 0) {
    text += '\\';
    text += printable(rest.substr(0, 1));
    rest.remove_prefix(1);
    return;
  }
  if (starts_with_half(rest, kHigh) && starts_with_half(rest.substr(6), kLow)) {
    size = 12;
  } else if (starts_with_half(rest, kHigh) || starts_with_half(rest, kLow)) {
    text += '\\';
  } else if (rest.front() == '\\' && rest.size() > 1) {
    size = 2;
  }
  text += rest.substr(0, size);
  rest.remove_prefix(size);
}

}  // namespace

std::string read_report_file(const std::string& path) {
  const std::string bytes = read_bytes(path);
  // The parser would take it for the end, and ignore the rest.
  if (bytes.find('\0') != std::string::npos) throw Error("not JSON: it holds a zero byte");
  std::string text;
  int depth = 0;
  int keys = 0;
  for (std::string_view rest = bytes; !rest.empty();) {
    const char c = rest.front();
    text += c;
    rest.remove_prefix(1);
    if (c == '"') {
      while (!rest.empty() && rest.front() != '"') take_character(rest, text);
      if (rest.empty()) break;
      text += '"';
      rest.remove_prefix(1);
    }
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxDepth) throw Error("nested too deeply");
    if (c == ':' && ++keys > kMaxKeys) throw Error("too many keys");
  }
  return text;
}

}  // namespace mvx::view
