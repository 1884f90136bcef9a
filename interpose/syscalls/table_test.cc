#include "interpose/syscalls/table.h"

#include <sys/syscall.h>

#include <catch2/catch.hpp>
#include <fstream>
#include <sstream>

#include "interpose/syscalls/layouts.h"
#include "interpose/syscalls/page.h"

namespace interpose::syscalls {
namespace {

void check_arguments(const Description& description) {
  CHECK((description.where == Where::kRefused) == (description.error != 0));
  CHECK(description.leaves != Leaves::kUndeclared);
  CHECK((description.handler != Handler{}) ==
        (description.where == Where::kSpecial && !description.has(kMultiplexed)));
  CHECK((description.fallback.value != 0) == description.index_of(Purpose::kTarget).has_value());
  if (description.where == Where::kRefused) CHECK(description.leaves == Leaves::kNothing);
  if (description.has(kReturnsDescriptor)) CHECK(description.leaves == Leaves::kDescriptors);
  for (const Argument& argument : description.arguments) {
    if (argument.link != kNoLink) CHECK(argument.link < description.arguments.size());
    if (argument.kind == Kind::kStruct || argument.kind == Kind::kInOutStruct) {
      CHECK(size_of(Layout{argument.size}) <= kMaxLayoutSize);
    }
    // A length that is not compared could make a follower copy more than the leader did.
    if (argument.link != kNoLink &&
        (argument.kind == Kind::kOut || argument.kind == Kind::kOutResult)) {
      CHECK(description.arguments[argument.link].kind != Kind::kUnused);
    }
  }
}

TEST_CASE("every call in the kernel's headers has a row") {
  std::ifstream header("/usr/include/x86_64-linux-gnu/asm/unistd_64.h");
  int count = 0;
  for (std::string line; std::getline(header, line);) {
    std::string directive;
    std::string name;
    unsigned number = 0;
    if (!(std::istringstream(line) >> directive >> name >> number) || !name.starts_with("__NR_"))
      continue;
    CHECK(std::string("__NR_") + find_syscall(number).name == name);
    ++count;
  }
  CHECK(count > 300);
}

TEST_CASE("the rows are consistent") {
  for (const Syscall& call : all_syscalls()) {
    CAPTURE(call.name);
    check_arguments(call.description);
    const Arguments junk = {0xdead, 0xdead, 0xdead};
    if (call.description.has(kMultiplexed))
      CHECK(find_operation(call.number, junk).number == call.number);
  }
  for (const Operation& operation : all_operations()) {
    CAPTURE(operation.name);
    CHECK(find_syscall(operation.number).description.has(kMultiplexed));
    check_arguments(operation.description);
  }
}

TEST_CASE("a number without a row is refused") {
  for (const std::uint32_t number : {337U, 500U, 100000U, 0x40000000U | SYS_write, UINT32_MAX}) {
    CHECK(describe(number, {}).where == Where::kRefused);
    CHECK(describe(number, {}).error == ENOSYS);
  }
}

TEST_CASE("docs/syscalls.md is current") {
  std::ostringstream committed;
  committed << std::ifstream("docs/syscalls.md").rdbuf();
  INFO("bazel run //interpose/syscalls:print_page > docs/syscalls.md");
  CHECK((committed.str() == make_page()));
}

}  // namespace
}  // namespace interpose::syscalls
