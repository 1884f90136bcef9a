#include "variants/builds/own_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "variants/builds/call_classes.h"
#include "variants/calls/proc_files.h"

namespace variants {
namespace {

using interpose::address_of;

constinit interpose::Range dynamic_linker;

const protocol::Build& own_build() { return the_variant.run().builds[the_variant.id()]; }

[[gnu::noinline]] bool is_replaced(int directory, Address path, int flags = 0) {
  struct stat status{};
  return own_build().replaced.inode != 0 &&
         !failed(sys(SYS_newfstatat, directory, path, &status, flags)) &&
         own_build().replaced == protocol::FileIdentity{status.st_dev, status.st_ino};
}

}  // namespace

void set_dynamic_linker(interpose::Range code) { dynamic_linker = code; }

bool is_in_dynamic_linker(const Thread& thread) {
  return dynamic_linker.contains(thread.registers.rip);
}

namespace {

void mark_if_loading(Call& call) {
  const bool is_linkers = is_in_dynamic_linker(call.thread());
  const CallClass kind = class_of(call);
  const bool opens = kind == CallClass::kProbe && call.number == SYS_openat;
  // What else a dynamic linker does is to say why it cannot go on, and exit.
  bool loads = is_linkers &&
               (kind == CallClass::kProbe || kind == CallClass::kRead || call.number == SYS_close);
  if (opens && is_replaced(call.integer(0), call.arguments[1])) {
    call.real[1] = address_of(own_build().replacement.data());
    loads = true;
  } else if (call.replica.loose() && (opens || call.number == SYS_readlinkat)) {
    const OwnFile file = find_own_file(call.replica, call.arguments[1]);
    loads |= file == OwnFile::kExecutable ? own_build().has_own_program : file != OwnFile::kNone;
  }
  if (loads) call.detail |= protocol::kLoads;
}

}  // namespace

void mark_loading(Call& call) {
  if (seldom(is_in_dynamic_linker(call.thread())) || seldom(own_build().replaced.inode != 0) ||
      call.replica.loose())
    apart<mark_if_loading>(call);
}

long open_own_target(int directory, const char* path, int flags, interpose::ExecTarget& target) {
  const char* replacement = own_build().replacement.data();
  if (is_replaced(directory, address_of(path), flags))
    return open_exec_target(AT_FDCWD, replacement, 0, target);
  const long error = open_exec_target(directory, path, flags, target);
  if (failed(error) || !is_replaced(target.executable, address_of(""), AT_EMPTY_PATH)) return error;

  // It is a script's interpreter.
  interpose::ExecTarget interpreter;
  const long result = open_exec_target(AT_FDCWD, replacement, 0, interpreter);
  target.close_files();
  target.executable = interpreter.executable;
  target.interpreter = interpreter.interpreter;
  return result;
}

}  // namespace variants
