// What is left of a call that goes on until it has sent or received everything.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include "variants/engine/call.h"

namespace variants {

bool is_batch(const AnyCall auto& call) {
  const Argument data = call.description.arguments[1];
  return data.is(syscalls::Kind::kMessagesIn) || data.is(syscalls::Kind::kMessagesOut);
}

class Remainder {
 public:
  // Changes `arguments` to ask for what comes after `done`, or for the first buffer of that. `done`
  // counts as the call's result does: bytes, or the messages of sendmmsg and recvmmsg.
  [[gnu::noinline]] Remainder(const Call& call, std::uint64_t done, Arguments& arguments);
  Remainder(const Remainder&) = delete;
  Remainder& operator=(const Remainder&) = delete;

  // The call to make with those arguments.
  std::uint64_t number() const { return number_; }

  // Adds that call's result to `done`. Returns whether the kernel would have gone on by itself, had
  // it been given the whole and not been disturbed.
  [[gnu::noinline]] bool advance(std::uint64_t& done, long result) const;

 private:
  void ask_for_first_buffer(Address vector, std::uint64_t count, std::uint64_t done);
  void ask_for_messages(std::uint64_t done, Arguments& arguments);

  const Call& call_;
  std::uint64_t number_;
  std::uint64_t whole_;  // 0 if the call returns with the first that it gets.
  std::uint64_t asked_;
  iovec segment_{};
  msghdr message_{};
};

}  // namespace variants
