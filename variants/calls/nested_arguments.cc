// Calls of the leader's with a structure that says how long it is, or that points to another.
#include "variants/calls/nested_arguments.h"

#include <linux/blkpg.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <linux/mount.h>
#include <linux/vt.h>

namespace variants {
namespace {

// For a structure that starts with its own size, and that later kernels may extend.
void check_sized_request(Call& call, int index) {
  const std::uint32_t size = load<std::uint32_t>(call.arguments[index]).value_or(0);
  check_memory(call, {index}, call.arguments[index], std::min<std::size_t>(size, kPageSize));
}

// A file handle is its size, its type and then its bytes.
constexpr std::size_t kHandleHeader = 8;
std::size_t size_of_handle(Address handle) {
  constexpr std::uint32_t kLargest = 128;
  return kHandleHeader + std::min(load<std::uint32_t>(handle).value_or(0), kLargest);
}

struct AttributeValue {
  Address start;
  std::uint32_t size;
  std::uint32_t flags;
};

AttributeValue check_attribute_value(Call& call) {
  AttributeValue value = load<AttributeValue>(call.arguments[4]).value_or(AttributeValue{});
  check_value(call, 4, std::array{value.size, value.flags});
  value.size = std::min<std::uint32_t>(value.size, XATTR_SIZE_MAX);
  return value;
}

}  // namespace

template <>
long handle<"map_extents">(Call& call) {
  const Address address = call.arguments[2];
  const auto field = [&](std::size_t offset) {
    return load<std::uint32_t>(address + offset).value_or(0);
  };
  const std::uint32_t room = field(offsetof(fiemap, fm_extent_count));
  check_memory(call, {2}, address, offsetof(fiemap, fm_mapped_extents));
  check_value(call, 2, room);
  expose_to_kernel(call.replica, address, sizeof(fiemap) + room * sizeof(fiemap_extent));
  const long result = run_once(call);
  // Also after an error, the flags say which of them were not understood.
  copy_memory(call, address + offsetof(fiemap, fm_flags), 2 * sizeof(std::uint32_t));
  copy_memory(call, address + sizeof(fiemap),
              result != 0 ? 0
                          : std::min(room, field(offsetof(fiemap, fm_mapped_extents))) *
                                sizeof(fiemap_extent));
  return result;
}

template <>
long handle<"get_label">(Call& call) {
  return run_with_output(call, call.arguments[2], FSLABEL_MAX);
}

template <>
long handle<"get_console_state">(Call& call) {
  return run_with_output(call, call.arguments[2], sizeof(vt_stat));
}

template <>
long handle<"change_partition">(Call& call) {
  const auto request = load<blkpg_ioctl_arg>(call.arguments[2]).value_or(blkpg_ioctl_arg{});
  const auto partition =
      load<blkpg_partition>(address_of(request.data)).value_or(blkpg_partition{});
  check_value(call, 2, std::array{request.op, partition.pno});
  if (request.op != BLKPG_DEL_PARTITION)
    check_value(call, 2, std::array{partition.start, partition.length});
  return run_once(call);
}

// The table has a pointer in its midst, to where the kernel puts the old counters.
template <>
long handle<"replace_firewall_table">(Call& call) {
  constexpr std::size_t kCountAt = 84;
  constexpr std::size_t kPointerAt = 88;
  constexpr std::size_t kRulesAt = 96;
  constexpr std::size_t kCounterSize = 16;
  const Address table = call.arguments[3];
  const std::size_t size = call.amount(4);
  check_memory(call, {3}, table, std::min(size, kPointerAt));
  if (size < kRulesAt) return run_once(call);
  check_memory(call, {3}, table + kRulesAt, size - kRulesAt);
  return run_with_output(call, load<Address>(table + kPointerAt).value_or(0),
                         load<std::uint32_t>(table + kCountAt).value_or(0) * kCounterSize);
}

template <>
long handle<"name_to_handle">(Call& call) {
  constexpr int kLongMountId = 1;
  const Address handle = call.arguments[2];
  const std::size_t room = size_of_handle(handle);
  const std::size_t id_size = (call.integer(4) & kLongMountId) != 0 ? sizeof(long) : sizeof(int);
  check_memory(call, {2}, handle, sizeof(std::uint32_t));
  expose_to_kernel(call.replica, handle, room);
  expose_to_kernel(call.replica, call.arguments[3], id_size);
  const long result = run_once(call);
  if (result != 0 && result != -EOVERFLOW) return result;
  copy_memory(call, call.arguments[3], id_size);
  copy_memory(call, handle, kHandleHeader);
  if (result == 0) copy_memory(call, handle, size_of_handle(handle));
  return result;
}

template <>
long handle<"open_by_handle">(Call& call) {
  check_memory(call, {1}, call.arguments[1], size_of_handle(call.arguments[1]));
  return run_once(call);
}

template <>
long handle<"configure_file_system">(Call& call) {
  if (call.integer(1) == FSCONFIG_SET_BINARY) {
    check_memory(call, {3}, call.arguments[3], std::min<std::size_t>(call.amount(4), kMiB));
  } else {
    check_string(call, 3, call.arguments[3], PATH_MAX);
  }
  return run_once(call);
}

template <>
long handle<"describe_mount">(Call& call) {
  const Address answer = call.arguments[1];
  check_sized_request(call, 0);
  expose_to_kernel(call.replica, answer, call.arguments[2]);
  const long result = run_once(call);
  if (result != 0) return result;
  copy_memory(call, answer, std::min(call.arguments[2], sizeof(std::uint32_t)));
  copy_memory(call, answer,
              std::min<std::size_t>(load<std::uint32_t>(answer).value_or(0), call.arguments[2]));
  return result;
}

template <>
long handle<"list_by_request">(Call& call) {
  check_sized_request(call, 0);
  return run_once(call);
}

template <>
long handle<"set_attribute_at">(Call& call) {
  const AttributeValue value = check_attribute_value(call);
  check_memory(call, {4}, value.start, value.size);
  return run_once(call);
}

template <>
long handle<"get_attribute_at">(Call& call) {
  const AttributeValue value = check_attribute_value(call);
  expose_to_kernel(call.replica, value.start, value.size);
  const long result = run_once(call);
  if (result > 0) copy_memory(call, value.start, std::min<std::size_t>(result, value.size));
  return result;
}

}  // namespace variants
