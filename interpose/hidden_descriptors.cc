#include "interpose/hidden_descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <utility>

#include "interpose/kernel.h"

namespace interpose {
namespace {

// The kernel sizes the table by the highest descriptor, and fork copies it, so start low.
constexpr int kFirstHome = 500;
// One recvmsg can bring this many.
constexpr int kHeadroom = 256;
constexpr int kCount = std::tuple_size_v<HiddenDescriptors::Numbers>;

}  // namespace

void HiddenDescriptors::adopt(const Numbers& numbers) {
  numbers_ = numbers;
  lowest_ = kNever;
  for (const int number : numbers_) {
    if (number >= 0) lowest_ = std::min(lowest_, number);
  }
  crowded_from_ = lowest_ - kHeadroom;
}

// Above the soft limit is best of all, since the program can never come there. Above the hard one
// is impossible, so then the highest free number has to do.
bool HiddenDescriptors::move(int& number, int at_least) {
  if (number == pinned_) return false;
  long moved = sys(SYS_fcntl, number, F_DUPFD, at_least);
  if (failed(moved)) {
    rlimit limit{};
    sys(SYS_getrlimit, RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    set_own_limit(RLIMIT_NOFILE, raised);
    int from = static_cast<int>(std::min<rlim_t>(at_least, limit.rlim_max - kCount));
    for (; failed(moved) && from > 2; from -= kCount) moved = sys(SYS_fcntl, number, F_DUPFD, from);
    set_own_limit(RLIMIT_NOFILE, limit);
  }
  if (failed(moved)) return false;
  sys(SYS_close, number);
  number = static_cast<int>(moved);
  adopt(numbers_);
  return true;
}

void HiddenDescriptors::hide(Hidden which, int descriptor) {
  const int home = lowest_ == kNever ? kFirstHome : lowest_;
  int& number = numbers_[static_cast<std::size_t>(which)];
  if (number >= 0) sys(SYS_close, number);
  if (descriptor >= 0 && !move(descriptor, home)) sys(SYS_fcntl, descriptor, F_SETFD, 0);
  // Other threads read the number without the lock, so they must see only the final one.
  number = descriptor;
  adopt(numbers_);
}

void HiddenDescriptors::make_room(int descriptor) {
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_NOFILE, &limit);
  const int wanted = 2 * (std::max(descriptor, lowest_) + kHeadroom);
  const auto home = static_cast<int>(
      std::min<rlim_t>({static_cast<rlim_t>(wanted), limit.rlim_cur, limit.rlim_max - kCount}));
  for (int& number : numbers_) {
    if (number >= 0 && number < home) move(number, home);
  }
  // At the limit there is nowhere further to go, until the program raises it.
  if (crowded_by(descriptor))
    crowded_from_ = descriptor + 1 < lowest_ ? lowest_ - 1 : descriptor + kHeadroom;
}

bool HiddenDescriptors::vacate(int descriptor) {
  return !is_guests(descriptor) && move(*std::ranges::find(numbers_, descriptor), descriptor + 1);
}

int HiddenDescriptors::hide_for_guest(int descriptor) {
  const auto moved = static_cast<int>(sys(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, kFirstOfGuest));
  if (failed(moved)) return descriptor;
  sys(SYS_close, descriptor);
  if (moved - kFirstOfGuest < std::ssize(guests_)) guests_[moved - kFirstOfGuest] = true;
  return moved;
}

void HiddenDescriptors::forget_for_guest(int descriptor) {
  if (is_guests(descriptor)) guests_[descriptor - kFirstOfGuest] = false;
}

void HiddenDescriptors::close_all_of_guest() {
  for (int i = 0; i < std::ssize(guests_); ++i) {
    if (std::exchange(guests_[i], false)) sys(SYS_close, kFirstOfGuest + i);
  }
}

long HiddenDescriptors::close_range(unsigned first, unsigned last, unsigned flags) const {
  if (first > last) return -EINVAL;
  std::array<int, kCount + std::tuple_size_v<decltype(guests_)>> sorted;
  for (int i = 0; i < std::ssize(guests_); ++i)
    sorted[kCount + i] = guests_[i] ? kFirstOfGuest + i : -1;
  std::ranges::copy(numbers_, sorted.begin());
  std::ranges::sort(sorted);
  for (const int number : sorted) {
    const auto ours = static_cast<unsigned>(number);
    if (number < 0 || ours < first || ours > last) continue;
    if (ours > first) {
      if (const long result = sys(SYS_close_range, first, ours - 1, flags); failed(result)) {
        return result;
      }
    }
    first = ours + 1;
  }
  return first <= last ? sys(SYS_close_range, first, last, flags) : 0;
}

}  // namespace interpose
