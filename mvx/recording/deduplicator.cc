#include "mvx/recording/deduplicator.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ringbuf/ring.h"

namespace mvx::recording {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);
static_assert(kWord == kKeptAlignment);

constexpr std::size_t kLeastPayload = 512;
// Anything shorter is not worth an entry of its own.
constexpr std::size_t kLeastRepeat = 256;
// One word in 32 is an anchor. The bytes that are hashed there hold no other, which bounds the work
// for data that is nothing but anchors.
constexpr unsigned kAnchorBits = 5;
constexpr std::size_t kKeySize = 8 * kWord;
// The table has a place for each 256 bytes that are kept.
constexpr unsigned kTableBits = 18;
constexpr std::uint32_t kPlaceMask = KeptBytes::kCapacity / kWord - 1;
constexpr std::uint64_t kMultiplier = 0x9e3779b97f4a7c15;

std::uint64_t word_at(const char* place) {
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

// A word of zeroes must not be one.
bool is_anchor(std::uint64_t word) { return word * kMultiplier >> (64 - kAnchorBits) == 1; }

struct Key {
  explicit Key(const char* place) {
    std::uint64_t hash = 0;
    for (std::size_t at = 0; at < kKeySize; at += kWord)
      hash = (std::rotl(hash, 29) ^ word_at(place + at)) * kMultiplier;
    index = hash >> (64 - kTableBits);
    check = static_cast<std::uint32_t>(hash << kTableBits >> 32) & ~kPlaceMask;
  }

  std::size_t index;
  std::uint32_t check;
};

bool has_key_at(std::string_view bytes, std::size_t at) { return at + kKeySize <= bytes.size(); }

// The first anchor from `at` on. If there is none, the result has no key.
std::size_t next_anchor(std::string_view bytes, std::size_t at) {
  while (has_key_at(bytes, at) && !is_anchor(word_at(&bytes[at]))) at += kWord;
  return at;
}

std::size_t common_prefix(std::string_view one, std::string_view other) {
  const std::size_t size = std::min(one.size(), other.size());
  std::size_t same = 0;
  for (const std::size_t step : {std::size_t{2048}, std::size_t{64}, std::size_t{1}}) {
    while (same + step <= size && one.substr(same, step) == other.substr(same, step)) same += step;
  }
  return same;
}

// In whole words.
std::size_t common_suffix(std::string_view one, std::string_view other) {
  const std::size_t size = std::min(one.size(), other.size());
  std::size_t same = 0;
  while (same + kWord <= size &&
         word_at(&one[one.size() - same - kWord]) == word_at(&other[other.size() - same - kWord]))
    same += kWord;
  return same;
}

}  // namespace

class Deduplicator::Output {
 public:
  Output(std::string_view all, const Sink& sink, Kind plain, Kind kept, Kind repeated)
      : rest_(all), sink_(sink), plain_(plain), kept_(kept), repeated_(repeated) {}

  // The `part` of these two lies in the bytes given, after all earlier parts.
  void keep(std::string_view part) { replace(part, kept_, part); }
  void repeat(std::string_view part, Repeat repeat) { replace(part, repeated_, bytes_of(repeat)); }

  void finish() const {
    if (!rest_.empty()) sink_(plain_, rest_);
  }

 private:
  void replace(std::string_view part, Kind kind, std::string_view body) {
    const auto before = static_cast<std::size_t>(part.data() - rest_.data());
    if (before != 0) sink_(plain_, rest_.substr(0, before));
    sink_(kind, body);
    rest_.remove_prefix(before + part.size());
  }

  std::string_view rest_;
  const Sink& sink_;
  Kind plain_;
  Kind kept_;
  Kind repeated_;
};

// Without room for the buffer, as under a limit on addresses, the recording is merely larger.
bool Deduplicator::reserve() {
  if (!kept_.reserve()) return false;
  anchors_.resize(std::size_t{1} << kTableBits);
  return true;
}

// The bytes need not be whole frames. If they are taken apart wrongly, they are still all stored.
void Deduplicator::add_frames(std::string_view frames, const Sink& sink) {
  Output output(frames, sink, Kind::kFrames, Kind::kKeptFrames, Kind::kRepeatedFrames);
  while (frames.size() >= sizeof(ringbuf::Frame)) {
    const std::size_t size = value_in<ringbuf::Frame>(frames).size;
    const std::size_t footprint = ringbuf::Producer::footprint(size);
    if (size > ringbuf::kMaxFrameSize || footprint > frames.size()) break;
    if (size >= kLeastPayload) add_payload(frames.substr(sizeof(ringbuf::Frame), size), output);
    frames.remove_prefix(footprint);
  }
  output.finish();
}

void Deduplicator::add_piece(std::string_view piece, const Sink& sink) {
  Output output(piece, sink, Kind::kPiece, Kind::kKeptPiece, Kind::kRepeatedPiece);
  // A hole would only push other bytes out of the buffer.
  if (piece.find_first_not_of('\0') != std::string_view::npos) add_payload(piece, output);
  output.finish();
}

void Deduplicator::add_payload(std::string_view payload, Output& output) {
  if (!reserve()) return;
  while (const std::optional<Match> match = find_match(payload)) {
    keep(payload.substr(0, match->start), output);
    output.repeat(payload.substr(match->start, match->repeat.size), match->repeat);
    payload.remove_prefix(match->start + match->repeat.size);
  }
  keep(payload, output);
}

// A match reaches back from its anchor, so one anchor in it is enough. The search therefore takes
// ever longer steps, and data that never repeats costs few looks at the table.
std::optional<Deduplicator::Match> Deduplicator::find_match(std::string_view payload) const {
  for (std::size_t at = 0; has_key_at(payload, at);
       at = next_anchor(payload, at + kKeySize + at / kWord / 4 * kWord)) {
    if (const std::optional<Match> match = match_at(payload, at)) return match;
  }
  return std::nullopt;
}

// A match is whole words unless it ends the payload, so that the rest keeps its anchors.
std::optional<Deduplicator::Match> Deduplicator::match_at(std::string_view payload,
                                                          std::size_t anchor) const {
  const Key key(&payload[anchor]);
  if ((anchors_[key.index] & ~kPlaceMask) != key.check) return std::nullopt;
  const std::string_view kept = kept_.bytes();
  const std::size_t place = (anchors_[key.index] & kPlaceMask) * kWord;
  std::size_t after = common_prefix(payload.substr(anchor), kept.substr(place));
  if (after < kKeySize) return std::nullopt;
  if (anchor + after != payload.size()) after -= after % kWord;
  const std::size_t before = common_suffix(payload.substr(0, anchor), kept.substr(0, place));
  if (before + after < kLeastRepeat) return std::nullopt;
  // What comes before the match is kept first, and must not take the place of its source.
  const std::size_t start = anchor - before;
  const std::size_t next = kept_.place_for(start);
  if (start >= kLeastRepeat && next < place + after && place - before < next + start)
    return std::nullopt;
  return Match{start,
               {.offset = static_cast<std::uint32_t>(place - before),
                .size = static_cast<std::uint32_t>(before + after)}};
}

void Deduplicator::keep(std::string_view bytes, Output& output) {
  if (bytes.size() < kLeastRepeat) return;
  const std::size_t place = kept_.place_for(bytes.size());
  kept_.keep(bytes);
  output.keep(bytes);
  for (std::size_t at = 0; has_key_at(bytes, at); at = next_anchor(bytes, at + kKeySize)) {
    const Key key(&bytes[at]);
    anchors_[key.index] = key.check | static_cast<std::uint32_t>((place + at) / kWord);
  }
}

}  // namespace mvx::recording
