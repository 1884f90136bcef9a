#include "variants/crossbuild/own_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "variants/crossbuild/call_classes.h"
#include "variants/proc/proc_files.h"

namespace variants {
namespace {

constinit Range dynamic_linker;

const protocol::Build& own_build() { return the_variant.run().builds[the_variant.id()]; }

[[gnu::noinline]] bool is_replaced(int directory, Address path, int flags = 0) {
  struct stat status{};
  return own_build().replaced.inode != 0 &&
         !failed(sys(SYS_newfstatat, directory, path, &status, flags)) &&
         own_build().replaced == protocol::FileIdentity{status.st_dev, status.st_ino};
}

}  // namespace

void set_dynamic_linker(Range code) { dynamic_linker = code; }

bool is_in_dynamic_linker(const Thread& thread) {
  return dynamic_linker.contains(thread.registers.rip);
}

namespace {

void mark_if_loading(Call& call) {
  const bool is_linkers = is_in_dynamic_linker(call.thread());
  const CallClass kind = class_of(call);
  const bool opens = kind == CallClass::kProbe && call.description.does(Action::kOpen);
  // What else a dynamic linker does is to say why it cannot go on, and exit.
  bool loads = is_linkers && (kind == CallClass::kProbe || kind == CallClass::kRead ||
                              call.description.does(Action::kClose));
  if (opens && is_replaced(call.integer(0), call.arguments[1])) {
    call.real[1] = address_of(own_build().replacement.data());
    loads = true;
  } else if (call.replica.is_crossbuild() && (opens || call.description.does(Action::kReadLink))) {
    const OwnFile file = find_own_file(call.replica, call.arguments[1]);
    loads |= file == OwnFile::kExecutable ? own_build().has_own_program : file != OwnFile::kNone;
  }
  if (loads) call.detail |= protocol::kLoads;
}

}  // namespace

void mark_loading(Call& call) {
  if (unlikely(is_in_dynamic_linker(call.thread())) || unlikely(own_build().replaced.inode != 0) ||
      call.replica.is_crossbuild())
    out_of_line<mark_if_loading>(call);
}

void replace_program(stage::OpeningProgram& program) {
  if (is_replaced(program.directory, address_of(program.path), program.flags))
    program = {AT_FDCWD, own_build().replacement.data(), 0};
}

void replace_interpreter(stage::ProgramOpened& program) {
  interpose::ExecTarget& target = program.target;
  if (!is_replaced(target.executable, address_of(""), AT_EMPTY_PATH)) return;
  interpose::ExecTarget interpreter;
  program.error = open_exec_target(AT_FDCWD, own_build().replacement.data(), 0, interpreter);
  target.close_files();
  target.executable = interpreter.executable;
  target.interpreter = interpreter.interpreter;
}

}  // namespace variants
