// Built with ASan and UBSan, since a recording may come from anywhere.
#include "mvx/recording/reader.h"

#include <zstd.h>

#include <catch2/catch.hpp>
#include <random>
#include <ranges>

#include "mvx/recording/test_support.h"
#include "mvx/recording/writer.h"
#include "variants/protocol/frames.h"

namespace mvx::recording {
namespace {

using Catch::Contains;
namespace frames = protocol::frames;

// Far more than the sample has rounds, whatever is done to it here.
constexpr std::size_t kMostSteps = 64;

struct Item {
  Kind kind;
  std::uint32_t subject;
  std::string body;

  bool operator==(const Item&) const = default;
};
using Items = std::vector<Item>;

template <typename T>
Item item(Kind kind, std::uint32_t subject, const T& value) {
  return {kind, subject, std::string(bytes_of(value))};
}

std::string frame(std::uint16_t tag, std::string_view body) {
  std::string bytes(bytes_of(ringbuf::Frame{static_cast<std::uint32_t>(body.size()), tag, 1}));
  bytes += body;
  bytes.resize(ringbuf::Producer::footprint(body.size()));
  return bytes;
}

Items prelude() {
  Settings settings{};
  settings.stack_limit = 12345;
  return {{Kind::kPath, 0, "/bin/echo"}, {Kind::kFolder, 0, "/"},
          {Kind::kArgument, 0, "echo"},  {Kind::kArgument, 0, ""},
          {Kind::kVariable, 0, "A=b"},   {Kind::kSettings, 0, encode(settings)}};
}

// Block by block. It has each kind of entry that a reader gives, a frame in two parts and a slot
// that is used twice.
std::vector<Items> sample() {
  const std::string split = frame(frames::Note::kTag, "two ");
  return {prelude(),
          {{Kind::kPiece, 0, "contents"},
           {Kind::kFile, 0, encode(protocol::KnownFile{})},
           item(Kind::kOpen, 0, Opening{1, protocol::kMaxRingSize}),
           {Kind::kFrames, 0, frame(frames::Note::kTag, "one ") + frame(frames::End::kTag, "")},
           item(Kind::kRound, 0, Round{1, 0})},
          {item(Kind::kOpen, 1, Opening{1, ringbuf::kMinCapacity}),
           {Kind::kFrames, 1, split.substr(0, 5)},
           {Kind::kFrames, 1, split.substr(5)},
           item(Kind::kClose, 1, 0U),
           item(Kind::kRound, 0, Round{2, 0}),
           {Kind::kHandover, 0, encode(Handover{.representatives = {0}})}},
          {{Kind::kPiece, 0, std::string(9, '\0')},
           {Kind::kSymbols, 0, encode(protocol::FileIdentity{1, 2})},
           {Kind::kPiece, 0, "stack"},
           item(Kind::kEvidence, 0, std::uint64_t{2}),
           item(Kind::kOpen, 1, Opening{2, ringbuf::kMinCapacity}),
           {Kind::kFrames, 1,
            frame(frames::Result::kTag, "12345678") + frame(frames::Note::kTag, "three")},
           item(Kind::kClose, 1, 1U),
           item(Kind::kClose, 0, 0U),
           item(Kind::kRound, 0, Round{3, 1})},
          {{Kind::kEnd, 0, encode(End{End::Cause::kExit, 7 << 8})}}};
}

std::string contents_of(int file) {
  std::string bytes(lseek(file, 0, SEEK_END), '\0');
  REQUIRE(pread(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return bytes;
}

struct Written {
  std::string bytes;
  std::vector<std::size_t> block_ends;
};

Written write_blocks(const std::vector<Items>& blocks) {
  Writer writer(file_with({}), UINT64_MAX);
  Written written;
  for (const Items& block : blocks) {
    for (const Item& entry : block) writer.add(entry.kind, entry.subject, entry.body);
    writer.flush();
    written.block_ends.push_back(writer.size());
  }
  written.bytes = contents_of(writer.descriptor());
  return written;
}

// The entries after the prelude, up to the Error with which each file ends for a bare Reader.
std::pair<Items, std::string> read_all(std::string_view bytes) {
  Items items;
  try {
    Reader reader(file_with(bytes), "input");
    while (const std::optional<Entry> entry = reader.next())
      items.push_back({entry->kind, entry->subject, std::string(entry->body)});
  } catch (const Error& error) {
    return {items, error.what()};
  }
  return {items, "no error"};
}

// Does the writer's work, on blocks that need not hold entries.
std::string seal(const std::vector<std::string>& blocks) {
  static const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor(ZSTD_createCCtx(),
                                                                               ZSTD_freeCCtx);
  std::string bytes(bytes_of(FileHeader{}));
  for (std::uint32_t number = 0; const std::string& block : blocks) {
    std::string packed(ZSTD_compressBound(block.size()), '\0');
    packed.resize(ZSTD_compressCCtx(compressor.get(), packed.data(), packed.size(), block.data(),
                                    block.size(), 1));
    bytes += bytes_of(
        BlockHeader{static_cast<std::uint32_t>(packed.size()), checksum_of(number++, packed)});
    bytes += packed;
  }
  return bytes;
}

std::string pack(const Item& entry) {
  return std::string(bytes_of(EntryHeader{entry.kind, static_cast<std::uint16_t>(entry.subject),
                                          static_cast<std::uint32_t>(entry.body.size())})) +
         entry.body;
}

std::vector<std::string> pack(const std::vector<Items>& blocks) {
  std::vector<std::string> encoded;
  for (const Items& block : blocks) {
    encoded.emplace_back();
    for (const Item& entry : block) encoded.back() += pack(entry);
  }
  return encoded;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  // Only the first `reach` bytes are candidates.
  void change(std::string& bytes, std::size_t reach = SIZE_MAX) {
    constexpr std::uint32_t kEdges[] = {0, 1, 7, 8, 0x4001, 0x10000, 0x400000, INT32_MAX, ~0U};
    if (bytes.empty()) return;
    const std::size_t at = below(std::min(reach, bytes.size()));
    const std::size_t length = 1 + below(16);
    switch (below(6)) {
      case 0:
        bytes.erase(at, length);
        break;
      case 1:
        bytes.insert(at, bytes.substr(below(bytes.size()), length));
        break;
      case 2:
      case 3:
        bytes.replace(at & ~std::size_t{3}, 4, bytes_of(kEdges[below(std::size(kEdges))]));
        break;
      default:
        bytes[at] = static_cast<char>(bytes[at] ^ 1 << below(8));
    }
  }

  // Mostly leaves the entries well formed, so that the feeder gets to see them.
  void change(std::vector<Items>& blocks) {
    Items& block = blocks[below(blocks.size())];
    if (block.empty()) return;
    const auto entry = block.begin() + static_cast<std::ptrdiff_t>(below(block.size()));
    switch (below(6)) {
      case 0:
        block.erase(entry);
        break;
      case 1:
        blocks[below(blocks.size())].push_back(Item(*entry));
        break;
      case 2:
        entry->subject = below(2) == 0 ? below(10) : below(0x10000);
        break;
      case 3:
        entry->kind = static_cast<Kind>(below(22));
        break;
      default:
        change(entry->body, 160);
    }
  }

 private:
  std::mt19937 random_;
};

// Returns what the failure says, if there is one.
std::string require_end(std::string_view bytes) {
  const Outcome outcome = drive_to_end(bytes, kMostSteps);
  REQUIRE(outcome.has_ended());
  return outcome.failure ? outcome.failure->what() : "";
}

TEST_CASE("what is written is read back") {
  const std::vector<Items> blocks = sample();
  const Written written = write_blocks(blocks);
  Reader reader(file_with(written.bytes), "input");
  CHECK(reader.prelude().path == "/bin/echo");
  CHECK(reader.prelude().folder == "/");
  CHECK((reader.prelude().arguments == std::vector<std::string>{"echo", ""}));
  CHECK((reader.prelude().environment == std::vector<std::string>{"A=b"}));
  CHECK(reader.prelude().settings.stack_limit == 12345);
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    Items items;
    while (const std::optional<Entry> entry = reader.next(written.block_ends[i]))
      items.push_back({entry->kind, entry->subject, std::string(entry->body)});
    CHECK((items == blocks[i]));
  }

  for (const std::string& bytes : {written.bytes, seal(pack(blocks))}) {
    const Outcome outcome = drive_to_end(bytes, kMostSteps);
    CHECK(outcome.has_ended());
    CHECK(!outcome.failure);
    CHECK(outcome.ending.value_or(End{}).status == 7 << 8);
    CHECK(outcome.rounds == 3);
    CHECK(outcome.files == 2);
    CHECK(outcome.notes == "one two three");
  }
}

TEST_CASE("a file of several blocks is read back, with its holes") {
  std::string contents(3 * kBlockSize + 5, '\0');
  std::mt19937 random(1);
  for (std::size_t i = kBlockSize; i < 2 * kBlockSize; ++i)
    contents[i] = static_cast<char>(random());
  Writer writer(file_with({}), UINT64_MAX);
  for (const Item& entry : prelude()) writer.add(entry.kind, entry.subject, entry.body);
  writer.add_pieces(file_with(contents).get());
  writer.flush();

  Reader reader(file_with(contents_of(writer.descriptor())), "input");
  while (const std::optional<Entry> entry = reader.next(writer.size())) reader.add_piece(*entry);
  CHECK((contents_of(reader.take_pieces().get()) == contents));
}

TEST_CASE("a cut at any byte gives the whole blocks before it, and then an error") {
  const std::vector<Items> blocks = sample();
  const Written written = write_blocks(blocks);
  for (std::size_t size = 0; size < written.bytes.size(); ++size) {
    CAPTURE(size);
    Items expected;
    std::size_t rounds = 0;
    for (std::size_t i = 1; written.block_ends[i] <= size; ++i, ++rounds)
      expected.insert(expected.end(), blocks[i].begin(), blocks[i].end());

    const std::string_view cut = std::string_view(written.bytes).substr(0, size);
    const auto [items, error] = read_all(cut);
    REQUIRE((items == expected));
    REQUIRE_THAT(error, Contains(size == 0 ? "is empty" : "is cut short"));

    if (size % 8 != 0) continue;  // The feeder sees only what the reader gives it.
    const Outcome outcome = drive_to_end(cut, kMostSteps);
    REQUIRE((outcome.has_ended() && !outcome.ending));
    REQUIRE(outcome.rounds == rounds);
  }
}

TEST_CASE("a newer version is refused by name") {
  std::string bytes = seal(pack(sample()));
  bytes.replace(0, sizeof(FileHeader), bytes_of(FileHeader{.version = kVersion + 1}));
  CHECK_THAT(require_end(bytes),
             Contains("format version " + std::to_string(kVersion + 1) + ", which is too new"));
  CHECK_THAT(require_end("#!/bin/sh\nexit 0\n"), Contains("is not a recording"));
}

// The same entries, with version 1's structs in place of JSON. All of their fields are zero.
std::vector<Items> sample_of_version1() {
  const std::map<Kind, std::size_t> sizes = {
      {Kind::kSettings, 592}, {Kind::kFile, 3512}, {Kind::kSymbols, 16}, {Kind::kEnd, 8}};
  std::vector<Items> blocks = sample();
  for (Item& entry : blocks | std::views::join) {
    if (sizes.contains(entry.kind)) entry.body.assign(sizes.at(entry.kind), '\0');
  }
  for (Items& block : blocks)
    std::erase_if(block, [](const Item& entry) { return entry.kind == Kind::kHandover; });
  return blocks;
}

std::string with_behaviours(const std::vector<std::string_view>& names,
                            std::uint32_t version = kVersion) {
  std::vector<Items> blocks = version == 1 ? sample_of_version1() : sample();
  for (const std::string_view name : names)
    blocks.front().insert(blocks.front().begin(), {Kind::kBehaviour, 0, std::string(name)});
  return seal(pack(blocks))
      .replace(0, sizeof(FileHeader), bytes_of(FileHeader{.version = version}));
}

protocol::Behaviours behaviours_of(std::string_view bytes) {
  return Reader(file_with(bytes), "input").prelude().behaviours;
}

TEST_CASE("a recording has the behaviours that it names") {
  const auto& names = protocol::kBehaviourNames;
  for (std::size_t i = 0; i < names.size(); ++i) {
    protocol::Behaviours only;
    only.add(static_cast<protocol::Behaviour>(i));
    CHECK((behaviours_of(with_behaviours({names[i]})) == only));
  }
  const std::string all = with_behaviours({names.begin(), names.end()});
  CHECK((behaviours_of(all) == protocol::Behaviours::all()));
  CHECK(require_end(all).empty());
}

TEST_CASE("format 1 has no behaviours") {
  const std::string bytes = with_behaviours({}, 1);
  CHECK((behaviours_of(bytes) == protocol::Behaviours()));
  CHECK(require_end(bytes).empty());
  CHECK(!require_end(with_behaviours({protocol::kBehaviourNames.front()}, 1)).empty());
}

TEST_CASE("a mapped file is stored under fixed keys") {
  const std::string body =
      R"({"changed_at":-3,"detours":[{"buffer_argument":1,"displacement_at":3,"kind":"in-turn",)"
      R"("moved":[144,195],"offset":4096,"replaced_size":5,"size_argument":2}],"device":1,)"
      R"("has_other_counter":true,"has_other_cpuid":false,"inode":18446744073709551615,)"
      R"("installed":true,"needs_code_layout":false,"needs_common_addresses":false,)"
      R"("searched_end":9,"searched_start":7,"sites":[8]})";
  const auto file = decode<protocol::KnownFile>(body).value_or(protocol::KnownFile{});
  CHECK(file.identity.inode == UINT64_MAX);
  CHECK(file.detour_count == 1);
  CHECK(file.detours[0].moved_size == 2);
  CHECK((file.detours[0].kind == protocol::Detour::Kind::kInTurn));
  CHECK(encode(file) == body);
}

TEST_CASE("an unknown key is ignored, and a value that does not fit is refused") {
  CHECK(decode<End>(R"({"status":7,"later":[{}]})").value_or(End{}).status == 7);
  for (const char* body :
       {"", "[]", R"({"status":"7"})", R"({"status":1.5})", R"({"status":4294967296})",
        R"({"cause":"boredom"})", R"({"cause":0})"}) {
    CAPTURE(body);
    CHECK(!decode<End>(body));
  }
  CHECK(!decode<protocol::FileIdentity>(R"({"inode":-1})"));
  CHECK(!decode<Settings>(R"({"standard_streams":[{},{},{},{}]})"));
  CHECK(!decode<Settings>(R"({"windows":)" + std::string(100'000, '[') + std::string(100'000, ']') +
                          "}"));
}

TEST_CASE("a mutated file of version 1 comes to an end") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Mutator mutator(seed);
    std::vector<Items> blocks = sample_of_version1();
    for (std::size_t count = 1 + mutator.below(3); count > 0; --count) mutator.change(blocks);
    require_end(
        seal(pack(blocks)).replace(0, sizeof(FileHeader), bytes_of(FileHeader{.version = 1})));
  }
}

TEST_CASE("a behaviour that is unknown or comes late is refused") {
  CHECK_THAT(require_end(with_behaviours({"time-travel"})),
             Contains("\"time-travel\"") && Contains("newer mvx"));
  std::vector<Items> blocks = sample();
  blocks[1].push_back({Kind::kBehaviour, 0, std::string(protocol::kBehaviourNames.front())});
  CHECK_THAT(require_end(seal(pack(blocks))), Contains("out of place"));
}

TEST_CASE("a handover to a window that cannot be is refused") {
  std::vector<Items> blocks = sample();
  blocks[1].push_back({Kind::kHandover, 0, encode(Handover{.window = 4096})});
  CHECK_THAT(require_end(seal(pack(blocks))), Contains("out of place"));
}

TEST_CASE("a handover cannot make another build of a copy that has not started") {
  const Items entries = {item(Kind::kClose, 0, 1U),
                         {Kind::kHandover, 0, encode(Handover{.is_other_build = true})},
                         {Kind::kEnd, 0, encode(End{})}};
  const SmallArena arena;
  const std::atomic<std::uint32_t> consumers = 1U << 1;
  Feeder feeder(arena, arena.descriptor(), consumers,
                Reader(file_with(seal(pack({prelude(), entries}))), "input"), {});
  for (std::size_t step = 0; step < kMostSteps; ++step) feeder.step();
  CHECK(feeder.ending().has_value());
  CHECK(arena.run().crossbuild_variants == 0);
}

TEST_CASE("a writer that has no room stops after a whole block, and says why") {
  std::uint64_t room = UINT64_MAX;
  Writer writer(file_with({}), UINT64_MAX, [&] { return Writer::Space{room}; });
  for (const Items& block : sample()) {
    for (const Item& entry : block) writer.add(entry.kind, entry.subject, entry.body);
    writer.flush();
    if (block.back().kind == Kind::kRound) room = 0;
  }
  writer.finish({});
  const Outcome outcome = drive_to_end(contents_of(writer.descriptor()), kMostSteps);
  CHECK(outcome.rounds == 1);
  CHECK((outcome.ending.value_or(End{}).cause == End::Cause::kWriteError));
}

TEST_CASE("a missing block is noticed") {
  auto [bytes, ends] = write_blocks(sample());
  CHECK_THAT(require_end(bytes.erase(ends[1], ends[2] - ends[1])), Contains("checksum is wrong"));
}

TEST_CASE("a file that is mutated as stored comes to an end") {
  const std::string original = write_blocks(sample()).bytes;
  for (unsigned seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    Mutator mutator(seed);
    std::string bytes = original;
    for (std::size_t count = 1 + mutator.below(3); count > 0; --count) mutator.change(bytes);
    REQUIRE(require_end(bytes).empty() == bytes.starts_with(original));
  }
}

TEST_CASE("a file that is mutated before it gets its checksums comes to an end") {
  const std::vector<Items> original = sample();
  std::string failures;
  std::size_t endings = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    Mutator mutator(seed);
    std::vector<Items> blocks = original;
    for (std::size_t count = 1 + mutator.below(3); count > 0; --count) mutator.change(blocks);
    std::vector<std::string> encoded = pack(blocks);
    if (mutator.below(4) == 0) mutator.change(encoded[mutator.below(encoded.size())]);
    const std::string failure = require_end(seal(encoded));
    failures += failure;
    endings += failure.empty() ? 1 : 0;
  }

  // The mutations get as far as each of these checks, and past all.
  CHECK(endings > 100);
  CHECK(failures.find("checksum") == std::string::npos);
  for (const char* cause :
       {"how the program was started", "settings are impossible", "wrong kind or size",
        "entry is cut short", "out of place", "impossible thread", "does not fit its ring"}) {
    CAPTURE(cause);
    CHECK(failures.find(cause) != std::string::npos);
  }
}

}  // namespace
}  // namespace mvx::recording
