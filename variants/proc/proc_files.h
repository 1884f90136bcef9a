// Where /proc would show the monitor, or the leader's addresses to a follower.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

// A quick test of a path's first bytes, since it runs for every path.
bool may_be_in_proc(Address path);
// If the path in argument `index` is a monitored process's `exe`, points it at the program's file.
// If it names a process by a pid that has an alias, translates that.
[[gnu::noinline]] void redirect_proc_path(Call& call, std::size_t index);
bool is_redirected(const Call& call);

// Whether one of the leader's processes runs this file.
bool is_being_executed(protocol::FileIdentity file);

// Whether a call that lists a folder gives the entries of getdents, which have their type last.
inline bool has_old_entries(const Call& call) {
  return call.description.arguments[1].is(syscalls::Purpose::kOldEntries);
}

// The files of the caller's own that are about its addresses or its build.
enum class OwnFile { kNone, kMaps, kAuxiliaryVector, kMemory, kExecutable };

OwnFile find_own_file(const Replica& replica, Address path);
// Gives each variant its own contents behind a descriptor that has just been opened.
void open_own_copy(Call& call, OwnFile file, int descriptor, int flags);
long read_own_copy(Call& call);

struct ProcHooks {
  static void on(stage::Translating&, AnyCall auto& call) {
    call.for_each(call.description.paths, [&](int index) {
      if (unlikely(may_be_in_proc(call.real[index]))) redirect_proc_path(call, index);
    });
  }
};

}  // namespace variants
