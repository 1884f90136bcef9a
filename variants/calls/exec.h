// What execve and the start of a program have in common.
#pragma once

#include "interpose/exec_target.h"
#include "variants/protocol/messages.h"
#include "variants/state/replica.h"

namespace variants {

// Takes execveat's arguments, and makes all of its checks. Returns 0 or the error for the program.
long open_program(Replica& replica, int directory, const char* path, int flags,
                  interpose::ExecTarget& target);

inline protocol::Notice notice_for(interpose::Objection objection) {
  switch (objection) {
    case interpose::Objection::k32Bit:
      return protocol::Notice::k32BitProgram;
    case interpose::Objection::kSetId:
      return protocol::Notice::kSetIdProgram;
    case interpose::Objection::kUnreadable:
      return protocol::Notice::kUnreadableProgram;
    case interpose::Objection::kNone:
      break;
  }
  return protocol::Notice::kNone;
}

}  // namespace variants
