#include "mvx/run/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string>

#include "mvx/error.h"

namespace mvx {

Descriptor make_shared_file(const char* name, std::size_t size) {
  Descriptor file(
      check(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot make shared memory"));
  check(ftruncate(file.get(), static_cast<off_t>(size)), "cannot size shared memory");
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  fchmod(file.get(), S_IRUSR);
  return file;
}

Descriptor share_file(const Descriptor& file, int access) {
  if (access == O_RDWR) return Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  const std::string link = "/proc/self/fd/" + std::to_string(file.get());
  return Descriptor(open(link.c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace mvx
