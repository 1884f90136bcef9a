#include "mvx/view/escape.h"

#include <algorithm>

namespace mvx::view {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t size = 0;
};

Character decode(std::string_view bytes) {
  constexpr char32_t kLeastOfSize[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return {lead, 1};
  const std::size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead >= 0xf8 || size > bytes.size()) return {};
  char32_t code = lead & (0x7f >> size);
  for (const char next : bytes.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    code = code << 6 | (next & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeastOfSize[size] || code > 0x10ffff || is_surrogate) return {};
  return {code, size};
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
  std::string text;
  for (; value != 0 || text.size() < digits; value /= 16)
    text.insert(text.begin(), "0123456789abcdef"[value % 16]);
  return text;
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

std::string json_string(std::string_view bytes) {
  std::string json = "\"";
  while (!bytes.empty()) {
    const auto [code, size] = decode(bytes);
    if (size == 0) {
      json += '\\';
      json += byte_escape(bytes.front());
    } else if (code < ' ' || code > '~') {
      json += unicode_escape(code);
    } else {
      if (code == '"' || code == '\\') json += '\\';
      json += bytes.front();
    }
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return json + '"';
}

std::string uri_of(std::string_view path) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  while (path.starts_with("./") && !path.starts_with(".//")) path.remove_prefix(2);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    if (kPlain.find(c) != std::string_view::npos) {
      uri += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      uri += {'%', "0123456789ABCDEF"[byte / 16], "0123456789ABCDEF"[byte % 16]};
    }
  }
  return uri;
}

}  // namespace mvx::view
