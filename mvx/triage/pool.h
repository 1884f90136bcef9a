// Worker processes, each of which does one job at a time.
#pragma once

#include <csignal>
#include <functional>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/base/json.h"

namespace mvx::triage {

// The workers are processes, since each run forks a coordinator, which a thread could not safely
// do.
class Pool {
 public:
  using Work = std::function<Json(const Json& job)>;
  // `make_work` runs in each worker, and gets its number. From now on the signals that ask mvx to
  // end are kept for run().
  Pool(unsigned size, const std::function<Work(unsigned)>& make_work);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  // Kills the workers, and with them their runs.
  ~Pool();

  // Hands out jobs until `next_job` gives null and all are done. A worker gets no other job before
  // `on_result` has returned. Returns the signal that has interrupted that, or 0.
  int run(const std::function<Json()>& next_job,
          const std::function<void(const Json& job, const Json& result)>& on_result);

 private:
  struct Worker {
    pid_t pid;
    Descriptor socket;
    Json job{};  // Null while it has none.
  };

  Descriptor signals_;
  std::vector<Worker> workers_;
};

}  // namespace mvx::triage
