// Finding the row of an operation.
#include <algorithm>

#include "interpose/syscalls/device_rows.h"
#include "interpose/syscalls/operation_rows.h"
#include "interpose/syscalls/table.h"

namespace interpose::syscalls {
namespace {

using namespace notation;

constexpr std::uint64_t key_of(const Operation& row) {
  return std::uint64_t{row.number} << 32 | row.selector;
}

constexpr auto kSorted = [] {
  std::array<Operation, std::size(kOperations) + std::size(kDeviceRequests)> rows;
  std::ranges::copy(kDeviceRequests, std::ranges::copy(kOperations, rows.begin()).out);
  std::ranges::sort(rows, {}, key_of);
  return rows;
}();

static_assert(std::ranges::adjacent_find(kSorted, {}, key_of) == kSorted.end());

// A hash table of one more than each row's index. After a system call the caches and the branch
// predictor are cold, and a binary search would take longer than the rest of the call's handling.
using Buckets = std::array<std::uint16_t, 1024>;

constexpr std::size_t bucket_of(std::uint64_t key) {
  return (key * 0x9e3779b97f4a7c15 >> 40) % Buckets().size();
}

constexpr Buckets kBuckets = [] {
  Buckets buckets{};
  for (std::size_t i = 0; i < kSorted.size(); ++i) {
    std::size_t at = bucket_of(key_of(kSorted[i]));
    while (buckets[at] != 0) at = (at + 1) % buckets.size();
    buckets[at] = i + 1;
  }
  return buckets;
}();

// 0 if there is none.
std::size_t row_number(std::uint32_t number, std::uint32_t selector) {
  const std::uint64_t key = std::uint64_t{number} << 32 | selector;
  std::size_t at = bucket_of(key);
  while (kBuckets[at] != 0 && key_of(kSorted[kBuckets[at] - 1]) != key)
    at = (at + 1) % kBuckets.size();
  return kBuckets[at];
}

}  // namespace

std::uint32_t selector_of(std::uint32_t number, const Arguments& arguments) {
  switch (number) {
    case SYS_prctl:
    case SYS_arch_prctl:
    case SYS_syslog:
      return arguments[0];
    case SYS_futex:
      return arguments[1] & FUTEX_CMD_MASK;
    case SYS_semctl:
    case SYS_kcmp:
    case SYS_landlock_create_ruleset:
      return arguments[2];
    case SYS_setsockopt:
    case SYS_getsockopt:
      return socket_option(arguments[1], arguments[2]);
    default:
      return arguments[1];
  }
}

std::span<const Operation> all_operations() { return kSorted; }

const Operation& find_operation(std::uint32_t number, std::uint32_t selector) {
  const std::size_t row = row_number(number, selector);
  return kSorted[(row != 0 ? row : row_number(number, kOtherOperations)) - 1];
}

}  // namespace interpose::syscalls
