#include "interpose/syscalls/table.h"

#include <algorithm>
#include <cerrno>

#include "interpose/syscalls/rows.h"

namespace interpose::syscalls {
namespace {

using namespace notation;

constexpr Syscall kUnknownRow{0, kSystem, "", refused(ENOSYS, kUnknown)};

// For each number, one more than the index of its row.
constexpr auto kIndex = [] {
  std::array<std::uint16_t, std::end(kCalls)[-1].number + 1> index{};
  for (std::size_t i = 0; i < std::size(kCalls); ++i) index[kCalls[i].number] = i + 1;
  return index;
}();

}  // namespace

std::span<const Syscall> all_syscalls() { return kCalls; }

const Syscall* find_syscall_named(std::string_view name) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  const auto* row = std::ranges::find_if(kCalls, [&](const Syscall& candidate) {
    return std::ranges::equal(std::string_view(candidate.name), name, {}, {}, lower);
  });
  return row != std::end(kCalls) ? row : nullptr;
}

const Description& earlier_row(std::uint32_t number) {
  static constexpr Description kUnsupported = refused(EOPNOTSUPP, kOpaqueArguments);
  if (number == SYS_name_to_handle_at || number == SYS_open_by_handle_at) return kUnsupported;
  return find_syscall(number).description.has(kAddedLater)
             ? kUnknownRow.description
             : find_operation(number, kOtherOperations).description;
}

const Syscall& find_syscall(std::uint32_t number) {
  if (number >= kIndex.size() || kIndex[number] == 0) [[unlikely]] {
    return kUnknownRow;
  }
  return kCalls[kIndex[number] - 1];
}

}  // namespace interpose::syscalls
