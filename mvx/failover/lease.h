// A POSIX write lock cannot pass from one process to another without being free for a moment. A
// write lease makes that moment one that nobody can use: the kernel grants it only if the file is
// open nowhere else, and whoever opens the file then has to wait.
#pragma once

#include "mvx/base/file.h"
#include "mvx/failover/refusal.h"

namespace mvx {

class Lease {
 public:
  // Throws a Refusal if the kernel does not grant it.
  explicit Lease(int locked) : file_(duplicate(locked)) {
    if (fcntl(locked, F_GETLEASE) == F_WRLCK) {
      file_ = {};  // The lease exists already, so this object must not end it.
    } else if (fcntl(locked, F_GETOWN) != 0 || fcntl(locked, F_SETLEASE, F_WRLCK) != 0) {
      throw Refusal(
          "the program holds a write lock on a file that another process could lock first",
          Refusal::Kind::kPassing);
    } else {
      fcntl(locked, F_SETOWN, 0);  // mvx would pass the SIGIO on to the program.
    }
  }
  Lease(Lease&&) = default;
  Lease& operator=(Lease&&) = delete;
  ~Lease() {
    if (file_.valid()) fcntl(file_.get(), F_SETLEASE, F_UNLCK);
  }

 private:
  Descriptor file_;
};

}  // namespace mvx
