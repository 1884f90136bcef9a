// What the monitor knows of a thread and its process, and has to know after execve too. It goes as
// arguments of the new monitor, in hexadecimal. A hook at stage::CrossingExec runs on both sides,
// so it restores what it has saved, in the same order.
#pragma once

#include <span>

#include "interpose/handler.h"
#include "interpose/kernel.h"
#include "interpose/loader.h"
#include "variants/protocol/launch.h"
#include "variants/state/variant.h"

namespace variants {

class ExecState {
 public:
  // Enough for the longest chain of seccomp filters that the kernel accepts.
  static constexpr std::size_t kRoom = 2 * kMiB;

  // For saving. The arguments' text goes into `room`, and their addresses into `words`.
  ExecState(std::span<char> room, std::span<Address> words) : room_(room), words_(words) {}
  // For restoring.
  explicit ExecState(interpose::Strings arguments) : arguments_(arguments) {}

  bool is_saving() const { return arguments_.empty(); }
  std::size_t count() const { return count_; }

  void carry_bytes(std::span<std::byte> bytes) {
    if (!is_saving()) return protocol::from_hexadecimal(arguments_[count_++], bytes);
    if (count_ == words_.size() || 2 * bytes.size() >= room_.size())
      fail("the program has too many seccomp filters to pass them through execve");
    protocol::to_hexadecimal(bytes, room_.data());
    words_[count_++] = address_of(room_.data());
    room_ = room_.subspan(2 * bytes.size() + 1);
  }

  void carry(auto&... values) { (carry_bytes(std::as_writable_bytes(std::span(&values, 1))), ...); }

 private:
  std::span<char> room_;
  std::span<Address> words_;
  interpose::Strings arguments_;
  std::size_t count_ = 0;
};

}  // namespace variants
