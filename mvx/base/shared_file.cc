#include "mvx/base/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstring>
#include <thread>

#include "mvx/base/error.h"
#include "mvx/base/file.h"

namespace mvx {

Descriptor make_shared_file(const char* name, std::size_t size) {
  Descriptor file(
      check(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot make shared memory"));
  check(ftruncate(file.get(), static_cast<off_t>(size)), "cannot size shared memory");
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  fchmod(file.get(), S_IRUSR | S_ISVTX);
  return file;
}

Descriptor share_file(const Descriptor& file, int access) {
  return access == O_RDWR ? duplicate(file.get()) : reopen(file.get(), O_RDONLY);
}

Descriptor make_executable_memfd(const char* name) {
  // This is MFD_EXEC, which kernels before 6.3 neither know nor need.
  constexpr unsigned kExecutable = 0x10;
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  const int file = memfd_create(name, kFlags | kExecutable);
  return Descriptor(file < 0 && errno == EINVAL ? memfd_create(name, kFlags) : file);
}

Descriptor make_fixed_file(const char* name, std::string_view contents) {
  const std::string what = std::string("cannot make the file ") + name;
  Descriptor file = make_executable_memfd(name);
  const bool in_memory = file.valid();
  if (!in_memory) {
    file = Descriptor(check(
        open(std::filesystem::temp_directory_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0),
        what));
    fchmod(file.get(), 0555);
  }
  if (!write_fully(file.get(), contents)) throw_errno(what);
  if (in_memory) {
    fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    return file;
  }
  // A real file cannot be executed while it is open for writing.
  file = reopen(file.get(), O_RDONLY);
  check(file.get(), what);
  return file;
}

void send_descriptors(int socket, const std::vector<int>& descriptors) {
  const std::size_t size = descriptors.size() * sizeof(int);
  char byte = 0;
  iovec data{&byte, 1};
  std::vector<char> control(CMSG_SPACE(size));
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  cmsghdr* part = CMSG_FIRSTHDR(&header);
  part->cmsg_len = CMSG_LEN(size);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(part), descriptors.data(), size);
  // Descriptors that any of the user's processes have in transit count against RLIMIT_NOFILE.
  constexpr int kMostWaits = 1000;
  for (int waits = 0; sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
                      errno == ETOOMANYREFS && waits < kMostWaits;
       ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace mvx
