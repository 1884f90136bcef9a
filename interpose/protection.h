// The calls that give the program's pages, or the guest's, their protection.
//
// Under isolation the kernel is not told that they are executable. A fetch faults, and they become
// so once they have been scanned. They are then not writable until a store faults in turn.
#pragma once

#include "interpose/isolation.h"
#include "interpose/jumps.h"

namespace interpose {

namespace guarded {

long map(Range pages, int protection, int flags, int file, std::uint64_t offset);
long protect(Range pages, int protection);
// Each of these returns 0 or the error for the program, which asks for this protection.
long check_new_code(int protection, bool is_shared, int file = -1);
long check_change_to_code(Range pages, int protection);
// Whether nobody but root can change what a private mapping of the file shows.
bool is_trusted(int file);
// Replaces pages of a file with a copy. Needs the lock, which has been held since they were
// given this protection.
void detach_from_file(Range pages, int protection);
// For before the pages move. Needs the lock until they have.
void scan_anew(Range pages);
void note_remapping(Address from, Range to);
void forget(Range pages);
bool write_code(Address address, Code bytes);
// Whether an instruction there has been replaced, and is carried out by the monitor.
bool has_disarmed(Range range);
// Puts such instructions back. Needs the lock.
void rearm(Range range);
// For the child of a fork.
void reset_lock();
// The kernel cannot fault as a store does, so this makes writable code writable before a call.
void open_for_kernel(Range range);

// Whether the program has memory that is both.
inline constinit bool has_writable_code = false;
// In a user namespace, any file may seem to be root's. The owner of the monitor's file then seems
// to be another than at the start of the run.
uid_t owner_of_image();
inline constinit uid_t true_owner_of_image = 0;
// A file that has changed since then is not trusted. In seconds on CLOCK_REALTIME.
inline constinit std::int64_t trusted_before = 0;

}  // namespace guarded

inline long map_pages(Range pages, int protection, int flags, int file = -1,
                      std::uint64_t offset = 0) {
  return is_isolated ? guarded::map(pages, protection, flags, file, offset)
                     : sys(SYS_mmap, pages.start, pages.size(), protection, flags, file, offset);
}

inline long protect_pages(Range pages, int protection) {
  return is_isolated ? guarded::protect(pages, protection)
                     : sys(SYS_mprotect, pages.start, pages.size(), protection);
}

// Whether the bytes may be made into code of the monitor's own making.
bool may_be_code(Code bytes);

}  // namespace interpose
