#include "interpose/syscalls/layouts.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timex.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <initializer_list>

namespace interpose::syscalls {
namespace {

struct Field {
  std::size_t offset;
  std::size_t size;
};

void clear(std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{}); }

// `fields` are in order.
void keep_only(std::span<std::byte> bytes, std::initializer_list<Field> fields) {
  std::size_t done = 0;
  for (const Field& field : fields) {
    clear(bytes.subspan(done, field.offset - done));
    done = field.offset + field.size;
  }
  clear(bytes.subspan(done));
}

void keep_string(std::span<std::byte> bytes) {
  std::fill(std::ranges::find(bytes, std::byte{}), bytes.end(), std::byte{});
}

template <typename T>
T field_at(std::span<const std::byte> bytes, std::size_t offset) {
  T value;
  __builtin_memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// A sockaddr_storage is longer than the address in it.
void keep_stored_address(std::span<std::byte> bytes) {
  const bool version4 = field_at<sa_family_t>(bytes, 0) == AF_INET;
  clear(bytes.subspan(version4 ? offsetof(sockaddr_in, sin_zero) : sizeof(sockaddr_in6)));
}

// The mode bits of a struct timex say which fields are input. The rest is room for the answer.
void keep_selected_clock_fields(std::span<std::byte> bytes) {
  const auto modes = field_at<unsigned>(bytes, 0);
  const auto selected = [modes](unsigned bits, std::size_t offset, std::size_t size = 8) {
    return Field{offset, (modes & bits) != 0 ? size : 0};
  };
  keep_only(bytes, {{0, sizeof modes},
                    selected(ADJ_OFFSET, offsetof(timex, offset)),
                    selected(ADJ_FREQUENCY, offsetof(timex, freq)),
                    selected(ADJ_MAXERROR, offsetof(timex, maxerror)),
                    selected(ADJ_ESTERROR, offsetof(timex, esterror)),
                    selected(ADJ_STATUS, offsetof(timex, status), sizeof(int)),
                    selected(ADJ_TIMECONST | ADJ_TAI, offsetof(timex, constant)),
                    selected(ADJ_SETOFFSET, offsetof(timex, time), sizeof(timeval)),
                    selected(ADJ_TICK, offsetof(timex, tick))});
}

}  // namespace

std::size_t size_of(Layout layout) {
  switch (layout) {
    case Layout::kCapabilityHeader:
      return 8;
    case Layout::kEpollEvent:
      return 12;
    case Layout::kSignalStack:
      return 24;
    case Layout::kFlock:
    case Layout::kSigaction:
    case Layout::kFileTimes:
      return 32;
    case Layout::kTermios:
      return 36;
    case Layout::kInterfaceName:
    case Layout::kInterfaceFlags:
    case Layout::kInterfaceNumber:
    case Layout::kInterfaceNames:
      return 40;
    // For IPv6 it is a shorter structure.
    case Layout::kInterfaceAddress:
      return 24;
    case Layout::kTermios2:
      return 44;
    case Layout::kSiginfo:  // As much as the kernel keeps.
    case Layout::kIpcPermissions:
    case Layout::kSchedAttributes:
      return 48;
    case Layout::kSigevent:
      return 64;
    case Layout::kQueueSettings:
      return 120;
    case Layout::kGroupRequest:
      return sizeof(group_req);
    case Layout::kTimex:
      return 208;
    case Layout::kGroupSourceRequest:
      return sizeof(group_source_req);
  }
  return 0;
}

std::span<const PointerField> pointer_fields(Layout layout) {
  static constexpr PointerField kEpollData[] = {{4, true}};
  static constexpr PointerField kEventValue[] = {{0, true}};
  static constexpr PointerField kSignalValue[] = {{24, true}};
  static constexpr PointerField kHandlerAndRestorer[] = {{0, false}, {16, false}};
  static constexpr PointerField kStackBase[] = {{0, false}};
  switch (layout) {
    case Layout::kEpollEvent:
      return kEpollData;
    case Layout::kSigevent:
      return kEventValue;
    case Layout::kSiginfo:
      return kSignalValue;
    case Layout::kSigaction:
      return kHandlerAndRestorer;
    case Layout::kSignalStack:
      return kStackBase;
    default:
      return {};
  }
}

void clear_ignored(Layout layout, std::span<std::byte> bytes) {
  switch (layout) {
    case Layout::kFlock:  // Type and whence; start and length.
      return keep_only(bytes, {{0, 4}, {8, 16}});
    case Layout::kSigevent: {
      const int notify = field_at<int>(bytes, offsetof(sigevent, sigev_notify));
      if (notify == SIGEV_NONE) return keep_only(bytes, {{12, 4}});
      return keep_only(bytes, {{0, notify == SIGEV_THREAD_ID ? 20U : 16U}});
    }
    case Layout::kSiginfo:  // Number, errno and code; sender and value.
      return keep_only(bytes, {{0, 12}, {16, 16}});
    case Layout::kSigaction:
      // Without a handler the flags and the mask have no use, and some programs leave them unset.
      if (field_at<std::uint64_t>(bytes, 0) <= 1) keep_only(bytes, {{0, 8}});
      return;
    case Layout::kSignalStack:
      if ((field_at<int>(bytes, 8) & SS_DISABLE) != 0) return keep_only(bytes, {{8, 4}});
      return keep_only(bytes, {{0, 12}, {16, 8}});
    case Layout::kFileTimes:
      for (const std::size_t offset : {0, 16}) {
        const auto nanoseconds = field_at<long>(bytes, offset + 8);
        if (nanoseconds == UTIME_NOW || nanoseconds == UTIME_OMIT) clear(bytes.subspan(offset, 8));
      }
      return;
    case Layout::kInterfaceName:
      keep_only(bytes, {{0, IFNAMSIZ}});
      return keep_string(bytes);
    case Layout::kInterfaceFlags:
    case Layout::kInterfaceNumber:
      keep_only(
          bytes,
          {{0, IFNAMSIZ + (layout == Layout::kInterfaceFlags ? sizeof(short) : sizeof(int))}});
      return keep_string(bytes.first(IFNAMSIZ));
    case Layout::kInterfaceAddress:
      // A name is text. The first byte of an IPv6 address in use is not, or starts 2000::/3.
      if (field_at<std::uint8_t>(bytes, 0) - unsigned{'A'} <= 'z' - 'A')
        keep_string(bytes.first(IFNAMSIZ));
      return;
    case Layout::kInterfaceNames:
      keep_only(bytes, {{0, std::size_t{2} * IFNAMSIZ}});
      keep_string(bytes.first(IFNAMSIZ));
      return keep_string(bytes.subspan(IFNAMSIZ));
    case Layout::kIpcPermissions:  // Owner, group and mode.
      return keep_only(bytes, {{4, 8}, {20, 2}});
    case Layout::kQueueSettings:  // The same, and the size limit.
      return keep_only(bytes, {{4, 8}, {20, 2}, {88, 8}});
    case Layout::kTimex:
      return keep_selected_clock_fields(bytes);
    case Layout::kGroupSourceRequest:
      keep_stored_address(bytes.subspan(offsetof(group_source_req, gsr_source)));
      [[fallthrough]];
    case Layout::kGroupRequest:
      clear(bytes.subspan(4, 4));
      return keep_stored_address(bytes.subspan(8, sizeof(sockaddr_storage)));
    case Layout::kEpollEvent:
    case Layout::kTermios:
    case Layout::kTermios2:
    case Layout::kSchedAttributes:
    case Layout::kCapabilityHeader:
      return;
  }
}

void clear_ignored_in_sockaddr(std::span<std::byte> bytes) {
  if (bytes.size() < 4) return;
  const auto clear_from = [&](std::size_t offset) {
    clear(bytes.subspan(std::min(offset, bytes.size())));
  };
  switch (field_at<sa_family_t>(bytes, 0)) {
    case AF_UNSPEC:
      return clear_from(sizeof(sa_family_t));
    case AF_INET:
      return clear_from(offsetof(sockaddr_in, sin_zero));
    case AF_INET6:
      return clear_from(sizeof(sockaddr_in6));
    case AF_UNIX:
      // In an abstract name, which starts with a NUL, every byte counts.
      if (bytes[2] != std::byte{}) keep_string(bytes.subspan(2));
      return;
    case AF_NETLINK:
      clear(bytes.subspan(2, 2));
      return clear_from(12);
  }
}

}  // namespace interpose::syscalls
