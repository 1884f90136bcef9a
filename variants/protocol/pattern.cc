#include "variants/protocol/pattern.h"

namespace protocol {
namespace {

bool is_wildcard(std::uint16_t token) { return token >= Pattern::kDigits; }
bool may_be_empty(std::uint16_t token) { return token > Pattern::kDigits; }

bool accepts(std::uint16_t token, char byte) {
  switch (token) {
    case Pattern::kDigits:
      return byte >= '0' && byte <= '9';
    case Pattern::kText:
      return byte != '\r' && byte != '\n';
    case Pattern::kAny:
      return true;
    default:
      return token == static_cast<unsigned char>(byte);
  }
}

// Each number of tokens that the bytes so far can stand for. Following them all at once takes at
// most bytes times tokens steps, where backtracking could take exponentially many.
class Progress {
 public:
  explicit Progress(const Pattern& pattern) : pattern_(pattern) {
    reached_[0] = true;
    settle();
  }

  bool failed() const { return first_ > last_; }
  bool complete() const { return reached_[pattern_.size]; }

  void take(char byte) {
    if (last_ < pattern_.size) ++last_;
    for (int count = last_; count >= first_ && count > 0; --count) {
      const std::uint16_t token = pattern_.tokens[count - 1];
      reached_[count] =
          accepts(token, byte) && (reached_[count - 1] || (reached_[count] && is_wildcard(token)));
    }
    reached_[0] = false;
    settle();
  }

 private:
  void settle() {
    for (int count = first_; count <= last_ && count < pattern_.size; ++count) {
      if (!reached_[count] || !may_be_empty(pattern_.tokens[count])) continue;
      reached_[count + 1] = true;
      if (count == last_) ++last_;
    }
    while (first_ <= last_ && !reached_[first_]) ++first_;
    while (first_ <= last_ && !reached_[last_]) --last_;
  }

  const Pattern& pattern_;
  std::array<bool, std::tuple_size_v<decltype(Pattern::tokens)> + 1> reached_{};
  // Nothing is reached outside these, so a literal costs one step for each byte.
  int first_ = 0;
  int last_ = 0;
};

}  // namespace

Pattern::Match Pattern::match_start(std::string_view bytes) const {
  const std::size_t limit = bytes.size() < kLongestMatch ? bytes.size() : kLongestMatch;
  Progress progress(*this);
  std::size_t taken = 0;
  // The match that ends first is also the one in which each wildcard takes as few as it can.
  while (!progress.complete()) {
    if (progress.failed() || taken == kLongestMatch) return {};
    if (taken == limit) return {Match::Verdict::kNeedsMore};
    progress.take(bytes[taken++]);
  }
  if (size > 0 && is_wildcard(tokens[size - 1])) {
    while (taken < limit && accepts(tokens[size - 1], bytes[taken])) ++taken;
  }
  return {Match::Verdict::kYes, taken};
}

bool Pattern::matches_whole(std::string_view bytes) const {
  if (bytes.size() > kLongestMatch) return false;
  Progress progress(*this);
  for (const char byte : bytes) {
    progress.take(byte);
    if (progress.failed()) return false;
  }
  return progress.complete();
}

}  // namespace protocol
