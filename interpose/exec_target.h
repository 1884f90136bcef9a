// The checks that execve makes before its point of no return, made while an error can still be
// returned to the program.
#pragma once

#include <linux/limits.h>

#include <string_view>

#include "interpose/text.h"

namespace interpose {

// Why mvx will not run a file that the kernel would.
enum class Objection { kNone, k32Bit, kSetId, kUnreadable };

struct ExecTarget {
  int executable = -1;  // An ELF file: the one named, or the one that its `#!` lines lead to.
  int interpreter = -1;
  Text<PATH_MAX + 32> name;  // For AT_EXECFN, and for a script's argument.
  // The arguments that `#!` lines put before the name, each ended by a newline.
  Text<1536> script_words;
  Objection objection = Objection::kNone;

  void close_files();
};

// Returns a descriptor of the file that is to be executed in place of this one, or a negative
// number.
using Substitute = long (*)(int directory, const char* path);

// Takes execveat's arguments. Returns 0 with both descriptors open, or the error to return.
// `substitute` may be null, and is asked about interpreters too.
long open_exec_target(int directory, const char* path, int flags, Substitute substitute,
                      ExecTarget& target);

// Whether those checks include Landlock's right to execute.
bool can_ask_kernel_about_exec();

// The interpreter and its one argument from the start of a file. The first is empty if the file is
// not a valid script. `head` is all of the file or its first kScriptHeadSize bytes.
inline constexpr std::size_t kScriptHeadSize = 256;
struct ScriptLine {
  std::string_view interpreter;
  std::string_view argument;
};
ScriptLine parse_script_line(std::string_view head);

}  // namespace interpose
