// Whether memory may become code. The kernel is asked for less than the program wants, so the
// objections that it would have are raised here.
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/isolation/code_guard.h"
#include "interpose/spawn.h"
#include "interpose/syscalls/numbers.h"

namespace interpose::guarded {
namespace {

bool denies_write_execute() { return sys(SYS_prctl, PR_GET_MDWE, 0, 0, 0, 0) > 0; }

// The mount or a security module may forbid it. No file has anything that far in.
long try_mapping_as_code(int file) {
  constexpr std::uint64_t kFarOffset = std::uint64_t{1} << 46;
  const long place = choose_address(0, kPageSize, 0);
  const long result = sys(SYS_mmap, place, kPageSize, PROT_READ | PROT_EXEC,
                          MAP_PRIVATE | MAP_FIXED_NOREPLACE, file, kFarOffset);
  if (!failed(result)) sys(SYS_munmap, result, kPageSize);
  return result == -EPERM || result == -EACCES ? result : 0;
}

}  // namespace

long check_new_code(int protection, bool is_shared, int file) {
  if ((protection & PROT_WRITE) != 0 && denies_write_execute()) return -EACCES;
  if (const long error = file >= 0 ? try_mapping_as_code(file) : 0; failed(error)) return error;
  return is_shared && !lapse(kSharedCode) ? -EACCES : 0;
}

long check_change_to_code(Range pages, int protection) {
  const auto mappings = address_map().overlapping(pages);
  const bool gains = std::ranges::any_of(mappings, [](const Mapping& mapping) {
    return (mapping.attributes.protection & PROT_EXEC) == 0;
  });
  if (gains && denies_write_execute()) return -EACCES;
  return check_new_code(protection, std::ranges::any_of(mappings, [](const Mapping& mapping) {
                          return mapping.attributes.shared;
                        }));
}

uid_t owner_of_image() {
  struct stat status{};
  sys(SYS_fstat, current_thread().process->hidden[Hidden::kImage], &status);
  return status.st_uid;
}

// Whoever mounts a FUSE file system can make up the owners and the times.
bool is_trusted(int file) {
  struct stat status{};
  struct statfs file_system{};
  return has_descriptors_to_itself() && !failed(sys(SYS_fstat, file, &status)) &&
         S_ISREG(status.st_mode) && status.st_uid == 0 && owner_of_image() == true_owner_of_image &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && status.st_ctim.tv_sec < trusted_before &&
         !failed(sys(SYS_fstatfs, file, &file_system)) && file_system.f_type != FUSE_SUPER_MAGIC;
}

}  // namespace interpose::guarded
