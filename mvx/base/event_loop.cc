#include "mvx/base/event_loop.h"

#include <liburing.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>

#include "mvx/base/outer_filter.h"

namespace mvx {
namespace {

constexpr unsigned kQueueSize = 64;

}  // namespace

bool EventLoop::can_use_io_uring() { return EventLoop().ring_ != nullptr; }

EventLoop::EventLoop() : ring_(std::make_unique<io_uring>()) {
  if (is_fatal(SYS_io_uring_setup) || is_fatal(SYS_io_uring_enter) ||
      io_uring_queue_init(kQueueSize, ring_.get(), 0) != 0) {
    ring_.reset();
  } else if (syscall(SYS_io_uring_enter, ring_->ring_fd, 0, 0, 0, nullptr, 0) != 0) {
    // A policy may allow making a ring and forbid using it.
    io_uring_queue_exit(ring_.get());
    ring_.reset();
  }
}

EventLoop::~EventLoop() {
  if (ring_) io_uring_queue_exit(ring_.get());
}

io_uring_sqe& EventLoop::submission(Token token) {
  io_uring_sqe* entry = nullptr;
  while ((entry = io_uring_get_sqe(ring_.get())) == nullptr) io_uring_submit(ring_.get());
  io_uring_sqe_set_data64(entry, token);
  return *entry;
}

void EventLoop::start_poll(Token token, int descriptor) {
  if (ring_) io_uring_prep_poll_add(&submission(token), descriptor, POLLIN);
}

void EventLoop::watch(int descriptor, Callback on_readable) {
  const Token token = next_token_++;
  watches_.emplace(token, Watch{descriptor, std::move(on_readable)});
  start_poll(token, descriptor);
}

void EventLoop::forget(int descriptor) {
  const auto found = std::ranges::find_if(
      watches_, [&](const auto& entry) { return entry.second.descriptor == descriptor; });
  if (found == watches_.end()) return;
  if (ring_) {
    io_uring_prep_poll_remove(&submission(0), found->first);
    // Queued requests name the descriptor by its number, which the caller is about to free.
    io_uring_submit(ring_.get());
  }
  watches_.erase(found);
}

void EventLoop::write_file(Descriptor file, std::string contents, Completion done) {
  const Token token = next_token_++;
  writes_.emplace(token, Write{std::move(file), std::move(contents), 0, std::move(done)});
  continue_write(token);
}

void EventLoop::continue_write(Token token) {
  const Write& job = writes_.at(token);
  const std::string_view rest = std::string_view(job.contents).substr(job.written);
  if (ring_) {
    // io_uring can lose the file's position in a short write, as on a disk that fills. So it is
    // told the position, and complete() moves that. For a pipe this gives -1, which means none.
    const off_t position = lseek(job.file.get(), 0, SEEK_CUR);
    io_uring_prep_write(&submission(token), job.file.get(), rest.data(), rest.size(), position);
  } else {
    const ssize_t written = write(job.file.get(), rest.data(), rest.size());
    complete(token, written < 0 ? -errno : static_cast<int>(written));
  }
}

void EventLoop::complete(Token token, int result) {
  if (const auto job = writes_.find(token); job != writes_.end()) {
    if (ring_ && result > 0) lseek(job->second.file.get(), result, SEEK_CUR);
    // io_uring writes from a thread of its own, which counts against the limit on processes.
    if (result == -ECANCELED || result == -EAGAIN) {
      const std::string_view rest =
          std::string_view(job->second.contents).substr(job->second.written);
      result = write_fully(job->second.file.get(), rest) ? static_cast<int>(rest.size()) : -errno;
    }
    if (result > 0 && (job->second.written += result) < job->second.contents.size())
      return continue_write(token);
    const Completion done = std::move(job->second.done);
    writes_.erase(job);
    done(result < 0 ? -result : 0);
  } else if (const auto watch = watches_.find(token); watch != watches_.end()) {
    const Watch copy = watch->second;
    copy.on_readable();
    if (watches_.contains(token)) start_poll(token, copy.descriptor);
  }
}

void EventLoop::run_once(std::chrono::nanoseconds limit) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  std::vector<std::pair<Token, int>> completions;
  io_uring_cqe* completion = nullptr;
  if (ring_) {
    __kernel_timespec timeout{seconds.count(), (limit - seconds).count()};
    io_uring_submit_and_wait_timeout(ring_.get(), &completion, 1, &timeout, nullptr);
    while (io_uring_peek_cqe(ring_.get(), &completion) == 0) {
      completions.emplace_back(io_uring_cqe_get_data64(completion), completion->res);
      io_uring_cqe_seen(ring_.get(), completion);
    }
  } else {
    std::vector<pollfd> set;
    set.reserve(watches_.size());
    for (const auto& [token, watch] : watches_) set.push_back({watch.descriptor, POLLIN, 0});
    const timespec timeout{seconds.count(), (limit - seconds).count()};
    ppoll(set.data(), set.size(), &timeout, nullptr);
    for (auto entry = set.begin(); const auto& [token, watch] : watches_) {
      if (entry++->revents != 0) completions.emplace_back(token, 0);
    }
  }
  for (const auto& [token, result] : completions) complete(token, result);
}

}  // namespace mvx
