#include "mvx/base/worker.h"

#include <sys/eventfd.h>

#include <memory>

#include "mvx/base/error.h"
#include "mvx/base/resources.h"

namespace mvx {

Worker::~Worker() {
  if (!thread_.joinable()) return;
  is_ending_ = true;
  available_.release();  // The thread ends when it wakes up and finds no job.
  thread_.join();
  loop_.forget(finished_.get());
  done_.consume_all(std::default_delete<Task>());
}

void Worker::submit(Job job) {
  if (!thread_.joinable()) {
    finished_ = Descriptor(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
    thread_ = start_thread([this] { work(); });
    loop_.watch(finished_.get(), [this] { run_continuations(); });
  }
  ++unfinished_;
  to_do_.push(new Task{std::move(job), {}});
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the queue hides the pointer.
  available_.release();
}

void Worker::work() {
  for (Task* task = nullptr; available_.acquire(), to_do_.pop(task);) {
    task->continuation = task->job();
    done_.push(task);
    eventfd_write(finished_.get(), 1);
  }
}

void Worker::run_continuations() {
  eventfd_t count = 0;
  eventfd_read(finished_.get(), &count);
  done_.consume_all([this](Task* finished) {
    --unfinished_;
    std::unique_ptr<Task>(finished)->continuation();
  });
}

}  // namespace mvx
