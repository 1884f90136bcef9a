// Comparing what two variants have written. Followers do that as they run, and the coordinator does
// it again on samples, to find out what a rule would cover.
#pragma once

#include <cstddef>
#include <string_view>

#include "variants/protocol/pattern.h"

namespace protocol {

// How far before a difference a substitution may start.
inline constexpr std::size_t kHistory = 256;

// Whether the byte belongs to a word, such as `used_memory`, `1.22.1-9+deb12u9` or `12:00:05`.
bool is_in_word(std::string_view text, std::size_t at);
bool is_text(std::string_view bytes);

// A stretch in which the two differ, from the start of a word to where they agree again.
struct Hunk {
  struct Side {
    std::string_view own() const { return {all.data() + start, end - start}; }
    std::string_view after() const { return {all.data() + end, all.size() - end}; }

    std::string_view all;
    std::size_t start;
    std::size_t end;
  };

  // The bytes before it that agree, as far back as a substitution could start.
  std::string_view before() const { return {leader.all.data() + leader.start - history, history}; }

  Side leader;
  Side follower;
  std::size_t history;
};

struct Comparison {
  struct Side {
    std::size_t left() const { return bytes.size() - at; }

    std::string_view bytes;
    std::size_t at = 0;
    // The wildcard at the end of the last substitution, if more bytes may come for it.
    std::uint16_t wildcard = 0;
  };

  // These two return how many bytes they have moved on.
  std::size_t extend_wildcards();
  std::size_t pass_agreement();

  bool is_at_difference() const { return leader.left() != 0 && follower.left() != 0; }
  bool is_at_end() const { return leader.left() == 0 && follower.left() == 0; }

  // Tries a substitution that starts `back` bytes earlier. If it matches, this moves past it, and
  // the size is that of the bytes which it has excused.
  Pattern::Match substitute(const Pattern& leaders, const Pattern& followers, std::size_t back);

  // Moves past a difference that no rule covers.
  Hunk pass_difference();

  Side leader;
  Side follower;
  std::size_t history = 0;  // How many bytes before this place are the same in both.
};

}  // namespace protocol
