// Waiting for descriptors and writing files, on io_uring or, where that is forbidden, on poll.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "mvx/base/descriptor.h"

struct io_uring;
struct io_uring_sqe;

namespace mvx {

class EventLoop {
 public:
  using Callback = std::function<void()>;
  // Gets 0 or an errno.
  using Completion = std::function<void(int)>;

  static bool can_use_io_uring();

  EventLoop();
  ~EventLoop();

  // Calls back whenever `descriptor` is readable, until forget(), which a callback may call.
  void watch(int descriptor, Callback on_readable);
  void forget(int descriptor);

  void write_file(Descriptor file, std::string contents, Completion done);
  bool is_writing() const { return !writes_.empty(); }

  void run_once(std::chrono::nanoseconds limit);

 private:
  using Token = std::uint64_t;

  struct Watch {
    int descriptor;
    Callback on_readable;
  };
  struct Write {
    Descriptor file;
    std::string contents;
    std::size_t written = 0;
    Completion done;
  };

  io_uring_sqe& submission(Token token);
  void start_poll(Token token, int descriptor);
  void continue_write(Token token);
  void complete(Token token, int result);

  std::unique_ptr<io_uring> ring_;  // Null when using poll.
  Token next_token_ = 1;
  std::map<Token, Watch> watches_;
  std::map<Token, Write> writes_;
};

}  // namespace mvx
