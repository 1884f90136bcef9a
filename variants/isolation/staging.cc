#include "variants/isolation/staging.h"

#include <linux/limits.h>
#include <sys/mman.h>

#include <algorithm>

#include "interpose/syscalls/layouts.h"
#include "variants/engine/buffers.h"
#include "variants/engine/inputs.h"
#include "variants/state/buffer.h"

namespace variants {
namespace {

using syscalls::Kind;

// The kernel fails a call that names this.
constexpr Address kUnmapped = interpose::kAddressLimit;
constexpr std::size_t kSmallestArea = 64 * kKiB;
// A larger one is given back after the call.
constexpr std::size_t kLargestKept = kMiB;
constexpr std::size_t kLongestTransfer = INT32_MAX;
constexpr std::size_t kLongestArgument = 128 * kKiB;

struct Staged {
  Arguments originals{};
  Arguments copies{};
  std::size_t size = 0;
  bool has_tail = false;
  bool is_in_use = false;
};
MVX_PER_THREAD PerThread<Staged> staged;

std::span<std::byte> bytes_in(Range range) {
  return {reinterpret_cast<std::byte*>(range.start), range.size()};
}

// The area is followed by a page that cannot be read.
void free_area(Thread& thread) {
  const Range area = std::exchange(thread.staging, {});
  if (area.size() != 0) free_pages(bytes_in({area.start, area.end + kPageSize}));
}

void make_area(Thread& thread, std::size_t size) {
  free_area(thread);
  size = align_up(std::max(size, kSmallestArea));
  const Address start = address_of(allocate_pages(size + kPageSize).data());
  thread.staging = {start, start + size};
  set_key(thread.staging, PROT_READ | PROT_WRITE, interpose::Key::kReadOnly);
  set_key(interpose::pages_of(start + size, 1), PROT_NONE, interpose::Key::kMonitor);
}

// Once the area is full it only counts, and has to be run again with a larger one.
class Stager {
 public:
  Stager(const Call& call, bool copies_data)
      : call_(call), area_(call.thread().staging), copies_data_(copies_data) {}

  std::size_t used() const { return used_; }
  std::size_t needed() const { return used_ + tail_size_; }
  bool has_tail() const { return tail_size_ != 0; }

  Address stage(int index) {
    const Argument argument = call_.description.arguments[index];
    const Address address = call_.arguments[index];
    const std::uint64_t linked = call_.amount_for(argument);
    switch (argument.kind) {
      case Kind::kPath:
      case Kind::kString:
        return string(address, PATH_MAX);
      case Kind::kStringArray:
        return strings(address);
      case Kind::kIn:
        return linked <= kMaxArraySize ? structure(address, linked * argument.size) : kUnmapped;
      case Kind::kStruct:
        return structure(address, size_of(syscalls::Layout{argument.size}));
      case Kind::kSockaddr:
        return structure(address, std::min(linked, sizeof(sockaddr_storage)));
      case Kind::kQueueMessage:
        return structure(address, sizeof(long) + std::min(linked, kMaxArraySize));
      case Kind::kData:
        return data(address, linked);
      case Kind::kDataVector:
        return vector(address, linked);
      case Kind::kMessageIn:
        return messages<msghdr>(address, 1);
      case Kind::kMessagesIn:
        return messages<mmsghdr>(address, std::min(linked, Call::kMaxMessages));
      default:
        return address;
    }
  }

 private:
  // Null if there is no room. It keeps the lowest bits of `like`, as far as `alignment`.
  std::byte* take(std::size_t size, std::size_t alignment = 16, Address like = 0) {
    used_ += (like - used_) % alignment + size;
    return needed() <= area_.size() ? reinterpret_cast<std::byte*>(area_.start + used_ - size)
                                    : nullptr;
  }

  static std::size_t readable_size(Address address, std::size_t size) {
    for (std::size_t done = 0; done < size; done += kPageSize - (address + done) % kPageSize) {
      if (!load<char>(address + done)) return done;
    }
    return size;
  }

  // What can be read only in part goes to the end of the area, so that the kernel stops at the same
  // byte.
  Address copy(Address address, std::size_t size, std::size_t alignment = 16) {
    const std::size_t readable = readable_size(address, size);
    if (size == 0) return area_.start;
    if (readable < size && (readable == 0 || has_tail())) return kUnmapped;
    if (readable < size) tail_size_ = readable;
    std::byte* place = readable == size ? take(size, alignment, address)
                       : needed() <= area_.size()
                           ? reinterpret_cast<std::byte*>(area_.end - readable)
                           : nullptr;
    return place != nullptr && copy_from_program(place, address, readable) ? address_of(place)
                                                                           : kUnmapped;
  }

  // Some have a field for their size, and the kernel may read more than is compared.
  Address structure(Address address, std::size_t size) {
    constexpr std::size_t kMostAdded = 128;
    return copy(address,
                size == 0 ? 0 : size + std::min(kMostAdded, -(address + size) % kPageSize));
  }

  // O_DIRECT needs its alignment.
  Address data(Address address, std::size_t size) {
    constexpr std::size_t kSector = 512;
    if (!copies_data_) return interpose::unless_guarded(address);
    size = std::min(size, data_left_);
    data_left_ -= size;
    return copy(address, size, size % kSector == 0 ? kPageSize : 1);
  }

  // The zero after it holds even if the program has just overwritten its own.
  Address string(Address address, std::size_t limit) {
    const std::optional<std::size_t> length = interpose::string_length(address, limit);
    std::byte* place = length ? take(*length + 1, 1) : nullptr;
    if (place == nullptr || !copy_from_program(place, address, *length)) return kUnmapped;
    place[*length] = {};
    return address_of(place);
  }

  Address strings(Address address) {
    constexpr std::size_t kMostSize = 16 * kMiB;  // More than the kernel takes.
    std::size_t count = 0;
    for (;; ++count) {
      const std::optional<Address> word = load<Address>(address + count * sizeof(Address));
      if (!word) return kUnmapped;
      if (*word == 0 || count == kMostSize / sizeof(Address)) break;
    }
    auto* words = reinterpret_cast<Address*>(take((count + 1) * sizeof(Address)));
    Address last = 0;
    for (std::size_t i = 0; i < count; ++i) {
      if (used_ < 2 * kMostSize)
        last = string(load<Address>(address + i * sizeof(Address)).value_or(0), kLongestArgument);
      if (words != nullptr) words[i] = last;
    }
    if (words != nullptr) words[count] = 0;
    return address_of(words);
  }

  Address vector(Address address, std::uint64_t count) {
    if (count > UIO_MAXIOV) return kUnmapped;
    auto* segments = reinterpret_cast<iovec*>(take(count * sizeof(iovec)));
    for (std::size_t i = 0; i < count; ++i) {
      const std::optional<iovec> segment = load<iovec>(address + i * sizeof(iovec));
      if (!segment) return kUnmapped;
      const Address place = data(address_of(segment->iov_base), segment->iov_len);
      if (segments != nullptr) segments[i] = {reinterpret_cast<void*>(place), segment->iov_len};
    }
    return address_of(segments);
  }

  template <typename Header>
  Address messages(Address address, std::size_t count) {
    const auto replace = [&](void*& pointer, std::size_t size) {
      if (pointer != nullptr) pointer = reinterpret_cast<void*>(copy(address_of(pointer), size));
    };
    std::byte* headers = take(count * sizeof(Header));
    for (std::size_t i = 0; i < count; ++i) {
      std::optional<msghdr> message = load<msghdr>(address + i * sizeof(Header));
      const auto whole = load<Header>(address + i * sizeof(Header));
      if (headers != nullptr && whole)
        *reinterpret_cast<Header*>(headers + i * sizeof(Header)) = *whole;
      if (!message && i == 0) return kUnmapped;
      // The kernel stops at this one.
      if (!message) message = msghdr{nullptr, 0, nullptr, 1, nullptr, 0, 0};
      replace(message->msg_name,
              std::min<std::size_t>(message->msg_namelen, sizeof(sockaddr_storage)));
      replace(message->msg_control,
              message->msg_controllen <= kMaxArraySize ? message->msg_controllen : 0);
      message->msg_iov =
          reinterpret_cast<iovec*>(vector(address_of(message->msg_iov), message->msg_iovlen));
      if (headers != nullptr) *reinterpret_cast<msghdr*>(headers + i * sizeof(Header)) = *message;
    }
    return address_of(headers);
  }

  const Call& call_;
  Range area_;
  bool copies_data_;
  std::size_t used_ = 0;
  std::size_t tail_size_ = 0;
  std::size_t data_left_ = kLongestTransfer;
};

}  // namespace

void stage_inputs(Call& call, bool copies_data) {
  syscalls::ArgumentSet inputs;
  for (const int i : call.description.in_memory) {
    const Kind kind = call.description.arguments[i].kind;
    const bool is_data = kind == Kind::kData || kind == Kind::kDataVector;
    if (kind >= Kind::kPath && kind <= Kind::kQueueMessage && call.arguments[i] != 0 &&
        (copies_data || !is_data))
      inputs.bits |= 1U << i;
  }
  if (inputs.bits == 0) return;
  Thread& thread = call.thread();
  Staged& own = staged.of(call.replica) = {
      .originals = call.arguments, .copies = call.arguments, .is_in_use = true};
  for (std::size_t needed = 1;; needed += kPageSize) {
    if (needed > thread.staging.size()) make_area(thread, needed);
    Stager stager(call, copies_data);
    for (const int i : inputs) own.copies[i] = stager.stage(i);
    own.size = stager.used();
    own.has_tail = stager.has_tail();
    needed = stager.needed();
    if (needed <= thread.staging.size()) break;
  }
  for (const int i : inputs) call.real[i] = own.copies[i];
  // A successor has to find the results of a batch where the program has it.
  if (is_staged_batch(call) && settings().failover) return;
  for (const int i : inputs) call.arguments[i] = own.copies[i];
}

Arguments with_staged_inputs(const Replica& replica, Arguments arguments) {
  const Staged& own = staged.of(replica);
  for (std::size_t i = 0, next = 0; own.is_in_use && i < arguments.size(); ++i) {
    // The call's canonical form may have them in other places, but in the same order.
    while (next < arguments.size() && own.originals[next] == own.copies[next]) ++next;
    if (next < arguments.size() && arguments[i] == own.originals[next])
      arguments[i] = own.copies[next++];
  }
  return arguments;
}

bool is_staged_batch(const Call& call) {
  return call.description.arguments[1].is(Kind::kMessagesIn) &&
         call.thread().staging.contains(call.real[1]);
}

void return_batch_results(const Call& call, long count) {
  for (long i = 0; i < count; ++i) {
    const std::size_t offset = i * sizeof(mmsghdr) + offsetof(mmsghdr, msg_len);
    store(staged.of(call.replica).originals[1] + offset,
          load<unsigned>(call.real[1] + offset).value_or(0));
  }
}

void end_staging(const Call& call) {
  Thread& thread = call.thread();
  if (!staged.of(call.replica).is_in_use) return;
  const Staged own = std::exchange(staged.of(call.replica), {});
  // With MSG_ZEROCOPY, the kernel still reads the pages.
  if (thread.staging.size() > kLargestKept || own.has_tail ||
      (call.value_of(Meaning::kMessageFlags) & MSG_ZEROCOPY) != 0)
    return free_area(thread);
  std::ranges::fill(bytes_in(thread.staging).first(own.size), std::byte{});
}

}  // namespace variants
