#include "interpose/jumps.h"

#include <catch2/catch.hpp>
#include <cstring>
#include <random>
#include <vector>

namespace interpose {
namespace {

using Bytes = std::vector<std::uint8_t>;
constexpr Address kBase = 0x4000'0000'0000;

// Where the CPU goes from a jump whose displacement ends at `end`.
Address target_of(const Bytes& code, std::size_t end) {
  std::int32_t displacement = 0;
  std::memcpy(&displacement, &code[end - sizeof displacement], sizeof displacement);
  return kBase + end + displacement;
}

TEST_CASE("a jump that borrows the following bytes lands on its stub") {
  std::mt19937 random(1);
  for (int i = 0; i < 1000; ++i) {
    Bytes code(kPrefixedJumpSize);
    for (std::uint8_t& byte : code) byte = random();
    const Code following = Code(code).subspan(kSiteSize);

    const Range window = punned_window(kBase, following);
    const Address stub = window.start + random() % window.size();
    std::ranges::copy(punned_jump(window, stub), code.begin());
    REQUIRE(code[0] == 0xe9);
    REQUIRE(target_of(code, kJumpSize) == stub);
    REQUIRE(target_of(code, kPrefixedJumpSize) == prefixed_target(kBase, following));
  }
}

// A site at offset 0, other code, and then `tail`, which ends at offset 48.
std::optional<Address> padding_in(const Bytes& tail, Address from = 0) {
  Bytes code(48 - tail.size(), 0x50);
  code.insert(code.end(), tail.begin(), tail.end());
  code.resize(64, 0x55);
  const std::optional<Address> found = find_padding(code, kBase, kBase, from);
  return found ? std::optional(*found - kBase) : std::nullopt;
}

TEST_CASE("padding between functions is found") {
  CHECK(padding_in({0xc3, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc}) == 43U);
  CHECK(padding_in({0xeb, 0x80, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc}) == 43U);
  CHECK(padding_in({0xc3, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc}, kBase + 43) == 43U);
  CHECK(padding_in({0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0}) == 43U);
}

TEST_CASE("bytes that only look like padding are left alone") {
  // Too short.
  CHECK(!padding_in({0xc3, 0xcc, 0xcc, 0xcc, 0xcc}));
  // The constant for a division by ten.
  CHECK(!padding_in({0x48, 0xb8, 0xcd, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc}));
  // A short no-op that is run, after an instruction that ends like a return.
  CHECK(!padding_in({0x48, 0x89, 0xc3, 0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00}));
  // Breakpoints that do not reach an aligned address.
  CHECK(!padding_in({0xc3, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0x50}));
}

TEST_CASE("a stub is recognised by its start") {
  const StubBytes stub = make_stub(2, kBase);
  CHECK(starts_stub(stub));
  CHECK(!starts_stub(Code(stub).subspan(9)));
}

}  // namespace
}  // namespace interpose
