#include "interpose/isolation/scanner.h"

#include <catch2/catch.hpp>
#include <random>
#include <vector>

namespace interpose {
namespace {

using Bytes = std::vector<std::uint8_t>;

TEST_CASE("a key instruction is found at any offset, and nothing that resembles one is") {
  const auto [bytes, start] = GENERATE(table<Bytes, std::optional<std::size_t>>({
      {{0x0f, 0x01, 0xef}, 0},
      {{0x0f, 0xae, 0x2f}, 0},
      {{0x48, 0x0f, 0xae, 0x6c}, 1},
      {{0x0f, 0xae, 0xa8}, 0},
      {{0xf3, 0x48, 0x0f, 0xae, 0xd8}, 2},
      {{0xf3, 0x2e, 0x66, 0x41, 0x0f, 0xae, 0xdf}, 4},
      {{0x0f, 0x01, 0xee}, std::nullopt},              // rdpkru
      {{0x0f, 0xae, 0xe8}, std::nullopt},              // lfence
      {{0x0f, 0xae, 0x27}, std::nullopt},              // xsave
      {{0xf3, 0x48, 0x0f, 0xae, 0xd0}, std::nullopt},  // wrfsbase
      {{0xf3, 0x90, 0x0f, 0xae, 0xd8}, std::nullopt},
  }));
  constexpr std::size_t kSize = 40;
  for (std::size_t at = 0; at + bytes.size() <= kSize; ++at) {
    Bytes code(kSize, 0x90);
    std::ranges::copy(bytes, &code[at]);
    CHECK(find_key_instruction(code) == (start ? std::optional(at + *start) : std::nullopt));
  }
}

TEST_CASE("the enclosing instruction is found in code, and not in data") {
  const Bytes move = {0xb8, 0x0f, 0x01, 0xef, 0x00};
  const Bytes filler = {0x48, 0x89, 0xe5, 0x48, 0x8d, 0x05, 0x10, 0x20, 0x00, 0x00, 0x31, 0xc0};
  CHECK(find_enclosing_instruction(move, 1, 0) == Range{0, 5});
  CHECK(!find_enclosing_instruction(move, 1, SIZE_MAX));

  Bytes code;
  for (int i = 0; i < 40; ++i) code.insert(code.end(), filler.begin(), filler.end());
  const std::size_t start = code.size();
  code.insert(code.end(), move.begin(), move.end());
  CHECK(find_enclosing_instruction(code, start + 1, SIZE_MAX) == Range{start, start + 5});

  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::generate_n(code.begin(), start, random);
    CHECK(!find_enclosing_instruction(code, start + 1, SIZE_MAX));
  }
}

}  // namespace
}  // namespace interpose
