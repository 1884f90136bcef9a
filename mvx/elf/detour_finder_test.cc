#include "mvx/elf/detour_finder.h"

#include <catch2/catch.hpp>

namespace mvx {
namespace {

TEST_CASE("whole instructions make way for a detour") {
  // push %r12; push %rbp; mov 0x10(%rip), %rax; ret
  const Bytes code = {0x41, 0x54, 0x55, 0x48, 0x8b, 0x05, 0x10, 0, 0, 0, 0xc3};
  const std::optional<protocol::Detour> detour = plan_detour(code, 0);
  REQUIRE(detour);
  CHECK(detour->replaced_size == 10);
  CHECK(detour->displacement_at == 6);
}

TEST_CASE("a short jump is moved as a long one") {
  // test $2, %al; je 1f; nop; nop; 1: ret
  const std::optional<protocol::Detour> detour =
      plan_detour(Bytes{0xa8, 0x02, 0x74, 0x02, 0x90, 0x90, 0xc3}, 0);
  REQUIRE(detour);
  CHECK(detour->replaced_size == 5);
  CHECK(detour->displacement_at == 4);
  CHECK(Bytes(detour->moved.begin(), detour->moved.begin() + detour->moved_size) ==
        Bytes{0xa8, 0x02, 0x0f, 0x84, 0xfe, 0xff, 0xff, 0xff, 0x90});
}

TEST_CASE("a detour can be placed after a call") {
  // call *%rax; call .; mov $1, %eax; ret
  const Bytes code = {0xff, 0xd0, 0xe8, 0, 0, 0, 0, 0xb8, 1, 0, 0, 0, 0xc3};
  CHECK(plan_detour(code, 1).value().file_offset == 7);
  CHECK(!plan_detour(code, 2));
}

TEST_CASE("code that cannot be moved gets no detour") {
  // xor %eax, %eax; ret
  CHECK(!plan_detour(Bytes{0x31, 0xc0, 0xc3, 0x90, 0x90, 0x90}, 0));
  // xor %eax, %eax; 1: add $1, %eax; jmp 1b
  CHECK(!plan_detour(Bytes{0x31, 0xc0, 0x83, 0xc0, 0x01, 0xeb, 0xfb}, 0));
}

TEST_CASE("a jump that is long only through its prefixes gets no detour") {
  // cs cs cs jmp 1f; 1: ret, and the same with je
  CHECK(!plan_detour(Bytes{0x2e, 0x2e, 0x2e, 0xeb, 0, 0xc3}, 0));
  CHECK(!plan_detour(Bytes{0x2e, 0x2e, 0x2e, 0x74, 0, 0xc3}, 0));
}

}  // namespace
}  // namespace mvx
