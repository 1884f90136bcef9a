#include "variants/crossbuild/batches.h"

#include <sys/epoll.h>

#include <utility>

#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/call_classes.h"
#include "variants/descriptors/table.h"

namespace variants {
namespace {

bool waits_for_events(const Call& call) {
  return call.description.arguments[1].is(syscalls::Kind::kOutEpollEvents);
}

// The epoll set that reports the descriptor for as long as it has input, or -1.
int watcher_of(const Descriptor& held) {
  const bool stays_ready = (held.watch.events & (EPOLLIN | EPOLLET | EPOLLONESHOT)) == EPOLLIN;
  return held.state == Descriptor::State::kShared && stays_ready ? held.watch.epoll_plus_one - 1
                                                                 : -1;
}

}  // namespace

bool is_within_batch(const Call& call) {
  return waits_for_events(call) && Backlog::of(call.replica).attempt.is_within_batch;
}

std::optional<long> even_out_batch(Call& call) {
  if (call.leaders.number == protocol::kNoCall.number) return std::nullopt;
  Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  const Record& next = Backlog::of(call.replica).at(attempt.obstacle);
  // A build that does not get on after one such answer has really parted from the leader.
  const auto is_first_answer = [&] {
    return std::exchange(attempt.evened_out_at, next.sequence) != next.sequence;
  };
  if (call.description.does(Action::kAccept)) {
    const bool is_watched = watcher_of(descriptor_at(call.replica, call.integer(0))) >= 0;
    if (is_watched && !next.does(Action::kAccept) && is_first_answer()) return -EAGAIN;
    return std::nullopt;
  }
  const bool is_in_batch =
      next.does(Action::kAccept) || (is_within_batch(call) && class_of(next) == CallClass::kRead);
  if (!waits_for_events(call) || !is_in_batch) return std::nullopt;
  const Descriptor& ready = descriptor_at(call.replica, next.integer(0));
  if (watcher_of(ready) != call.integer(0) || !is_first_answer()) return std::nullopt;
  attempt.is_within_batch = true;
  return store(call.arguments[1], epoll_event{EPOLLIN, {.u64 = ready.watch.data}}) ? 1 : -EFAULT;
}

}  // namespace variants
