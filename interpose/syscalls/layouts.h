// Structures that a program need not fill in completely. Only their meaningful fields are compared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace interpose::syscalls {

enum class Layout : std::uint16_t {
  kFlock,
  kEpollEvent,
  kSigevent,
  kSiginfo,
  kSigaction,
  kSignalStack,
  kFileTimes,
  kTermios,
  kTermios2,
  kInterfaceName,
  kIpcPermissions,
  kQueueSettings,
  kTimex,
  kSchedAttributes,
  kGroupRequest,
  kGroupSourceRequest,
  kCapabilityHeader,
  // A struct ifreq with a name, and one more field.
  kInterfaceFlags,
  kInterfaceNumber,
  kInterfaceAddress,
  kInterfaceNames,
};

inline constexpr std::size_t kMaxLayoutSize = 264;

std::size_t size_of(Layout layout);

// A word of a structure that may hold one of the program's pointers.
struct PointerField {
  std::uint16_t offset;
  // The kernel gives a cookie back later, and it need not be a pointer at all.
  bool cookie;
};

std::span<const PointerField> pointer_fields(Layout layout);

// Zeroes what the kernel would ignore in `bytes`, which has the layout's size.
void clear_ignored(Layout layout, std::span<std::byte> bytes);

// The same for a socket address of any family.
void clear_ignored_in_sockaddr(std::span<std::byte> bytes);

}  // namespace interpose::syscalls
