// The monitor's own descriptors. They share the program's table, so they keep out of its way: they
// sit above the numbers in use, move when the program comes near, and look closed to it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace interpose {

enum class Hidden : unsigned {
  kImage,       // The monitor, to execute again.
  kExecutable,  // The program, for /proc/self/exe.
  kRings,       // These three are the handler's.
  kReplayRings,
  kChannel,
};

// All that changes it needs the lock.
class HiddenDescriptors {
 public:
  using Numbers = std::array<int, 5>;

  int operator[](Hidden which) const { return numbers_[static_cast<std::size_t>(which)]; }
  const Numbers& numbers() const { return numbers_; }

  bool contains(int descriptor) const {
    if (descriptor < std::min(lowest_, kFirstOfGuest)) [[likely]] {
      return false;
    }
    return std::ranges::find(numbers_, descriptor) != numbers_.end() || is_guests(descriptor);
  }

  // Whether the program's next descriptors might be ours, now that it has this one.
  bool crowded_by(int descriptor) const { return descriptor >= crowded_from_; }

  // Takes over descriptors that are already where they belong.
  void adopt(const Numbers& numbers);
  // Moves `descriptor` out of the program's way and keeps it as `which`. With -1 there is none.
  void hide(Hidden which, int descriptor);
  // Moves all of them up, so that the program can use the numbers around `descriptor`.
  void make_room(int descriptor);
  // Frees one number for dup2. Returns false if there is no other.
  bool vacate(int descriptor);

  // It never moves again, since a seccomp filter knows it by its number.
  void pin(Hidden which) { pinned_ = (*this)[which]; }

  // The guest's have numbers of their own, and never move. These need no lock. The first returns
  // the new number, or the old one if there is no room.
  int hide_for_guest(int descriptor);
  void forget_for_guest(int descriptor);
  void close_all_of_guest();

  // close_range(2), sparing ours.
  long close_range(unsigned first, unsigned last, unsigned flags) const;

 private:
  static constexpr int kNever = 1 << 30;

  static constexpr int kFirstOfGuest = 896;

  bool is_guests(int descriptor) const {
    return static_cast<unsigned>(descriptor - kFirstOfGuest) < guests_.size() &&
           guests_[descriptor - kFirstOfGuest];
  }
  bool move(int& number, int at_least);

  Numbers numbers_ = {-1, -1, -1, -1, -1};
  std::array<bool, 128> guests_{};
  int lowest_ = kNever;
  int crowded_from_ = kNever;
  int pinned_ = -1;
};

}  // namespace interpose
