#include "mvx/rules/pattern_syntax.h"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>

#include "mvx/base/text.h"

namespace mvx {
namespace {

using protocol::Pattern;

void append(Pattern& pattern, std::uint16_t token) {
  if (pattern.size == pattern.tokens.size())
    throw Error("the pattern is longer than {} bytes and wildcards", pattern.size);
  pattern.tokens[pattern.size++] = token;
}

std::uint16_t token_for(std::string_view braced) {
  const std::string word = lower_case(braced);
  if (word == "{digits}") return Pattern::kDigits;
  if (word == "{text}") return Pattern::kText;
  if (word == "{any}") return Pattern::kAny;
  if (word.size() == 4 && word[3] == '}') {
    if (const auto byte = parse_number<std::uint8_t>(word.substr(1, 2), 16)) return *byte;
  }
  throw Error(
      "{} is not {{digits}}, {{text}}, {{any}} or a byte such as {{ff}}; write {{{{ for a brace",
      excerpt(braced));
}

std::string spell_character(std::uint32_t code) {
  if (code == '"' || code == '\\') return {'\\', static_cast<char>(code)};
  if (code == '\r') return "\\r";
  if (code == '\n') return "\\n";
  if (code == '\t') return "\\t";
  if (code >= ' ' && code <= '~') return {static_cast<char>(code)};
  return code > 0xffff ? fmt::format("\\U{:08x}", code) : fmt::format("\\u{:04x}", code);
}

}  // namespace

Pattern parse_bytes(std::string_view text) {
  Pattern pattern;
  while (!text.empty()) {
    std::size_t size = text.starts_with("{{") ? 2 : 1;
    if (size == 1 && text[0] == '{') {
      size = std::min(text.find('}'), text.size() - 1) + 1;
      append(pattern, token_for(text.substr(0, size)));
    } else {
      append(pattern, static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(size);
  }
  return pattern;
}

Pattern parse_glob(std::string_view text) {
  Pattern pattern;
  for (const unsigned char byte : text) append(pattern, byte == '*' ? Pattern::kAny : byte);
  return pattern;
}

std::string spell_pattern(std::u16string_view tokens) {
  constexpr const char* kWildcards[] = {"{digits}", "{text}", "{any}"};
  std::string text = "\"";
  for (const unsigned byte : tokens) {
    if (byte >= Pattern::kDigits) {
      text += kWildcards[byte - Pattern::kDigits];
    } else if (byte == '{') {
      text += "{{";
    } else if (byte > '~' || (byte < ' ' && byte != '\r' && byte != '\n' && byte != '\t')) {
      text += fmt::format("{{{:02x}}}", byte);
    } else {
      text += spell_character(byte);
    }
  }
  return text + '"';
}

std::string spell_glob(std::string_view name) {
  namespace utf = boost::locale::utf;
  std::string text = "\"";
  for (const char* next = name.begin(); next != name.end();) {
    const utf::code_point code = utf::utf_traits<char>::decode(next, name.end());
    // TOML has no way to write what is not UTF-8.
    text += utf::is_valid_codepoint(code) ? spell_character(code) : "*";
  }
  return text + '"';
}

}  // namespace mvx
