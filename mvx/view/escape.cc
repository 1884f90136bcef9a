#include "mvx/view/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

namespace mvx::view {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t size = 0;
};

Character decode(std::string_view bytes) {
  namespace utf = boost::locale::utf;
  const char* end = bytes.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(end, bytes.end());
  if (!utf::is_valid_codepoint(code)) return {};
  return {code, static_cast<std::size_t>(end - bytes.begin())};
}

bool is_unsafe(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  const bool is_control = code < 0x20 || within(0x7f, 0x9f);
  const bool affects_layout = code == 0x61c || within(0x200b, 0x200f) || within(0x2028, 0x202e) ||
                              within(0x2060, 0x206f) || code == 0xfeff;
  return is_control || affects_layout;
}

std::string byte_escape(char byte) { return "\\x" + to_hex(static_cast<unsigned char>(byte), 2); }

std::string unicode_escape(char32_t code) {
  if (code <= 0xffff) return "\\u" + to_hex(code, 4);
  code -= 0x10000;
  return "\\u" + to_hex(0xd800 + (code >> 10)) + "\\u" + to_hex(0xdc00 + (code & 0x3ff));
}

}  // namespace

std::string to_hex(std::uint64_t value, std::size_t digits) {
  return fmt::format("{:0{}x}", value, digits);
}

std::size_t character_size(std::string_view bytes) { return decode(bytes).size; }

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const auto [code, size] = decode(bytes);
    if (size != 0 && !is_unsafe(code)) {
      text += bytes.substr(0, size);
    } else if (code == '\n' || code == '\r' || code == '\t') {
      text += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else {
      text += size > 1 ? unicode_escape(code) : byte_escape(bytes.front());
    }
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

std::vector<std::string> printable_lines(std::string_view bytes) {
  std::vector<std::string> lines;
  while (!bytes.empty()) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    lines.push_back(printable(line));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
  }
  return lines;
}

std::string escape_html(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += "&#" + std::to_string(c) + ";";
    }
  }
  return html;
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  for (std::size_t size = 0; !bytes.empty(); bytes.remove_prefix(std::max<std::size_t>(size, 1))) {
    size = character_size(bytes);
    text += size == 0 ? byte_escape(bytes.front()) : std::string(bytes.substr(0, size));
  }
  return text;
}

std::string uri_of(std::string_view path) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  while (path.starts_with("./") && !path.starts_with(".//")) path.remove_prefix(2);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    uri += kPlain.find(c) != std::string_view::npos
               ? std::string{c}
               : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

}  // namespace mvx::view
