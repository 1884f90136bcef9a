// A thread for slow work, which would otherwise keep the event loop from answering the leader.
#pragma once

#include <boost/lockfree/queue.hpp>
#include <functional>
#include <semaphore>
#include <thread>

#include "mvx/base/descriptor.h"
#include "mvx/base/event_loop.h"

namespace mvx {

class Worker {
 public:
  // Runs on the worker. What it returns then runs on the event loop.
  using Job = std::function<EventLoop::Callback()>;

  explicit Worker(EventLoop& loop) : loop_(loop) {}
  ~Worker();

  void submit(Job job);
  // For one long job, which has to return soon after is_ending() is true.
  void start(const std::function<void()>& work) {
    submit([work] {
      work();
      return [] {};
    });
  }
  bool is_ending() const { return is_ending_; }
  bool is_busy() const { return unfinished_ != 0; }

 private:
  struct Task {
    Job job;
    EventLoop::Callback continuation;
  };

  void work();
  void run_continuations();

  EventLoop& loop_;
  int unfinished_ = 0;
  std::atomic<bool> is_ending_ = false;
  boost::lockfree::queue<Task*> to_do_{0};
  boost::lockfree::queue<Task*> done_{0};
  std::counting_semaphore<> available_{0};
  Descriptor finished_;  // An eventfd.
  std::thread thread_;   // Started by the first job, which most runs never have.
};

}  // namespace mvx
