#include "interpose/exec_target.h"

#include <catch2/catch.hpp>
#include <string>

namespace interpose {
namespace {

std::string words_of(std::string head) {
  head.resize(std::min(head.size(), kScriptHeadSize));
  const ScriptLine line = parse_script_line(head);
  return std::string(line.interpreter) + "|" + std::string(line.argument);
}

TEST_CASE("a script's first line is split as the kernel splits it") {
  CHECK(words_of("#!/bin/sh\necho") == "/bin/sh|");
  CHECK(words_of("#!/bin/sh") == "/bin/sh|");
  CHECK(words_of("#! \t/usr/bin/env  a  b \t\n") == "/usr/bin/env|a  b");
  CHECK(words_of("#!/bin/sh\r\n") == "/bin/sh\r|");
  CHECK(words_of("#!/a " + std::string(300, 'x')) == "/a|" + std::string(250, 'x'));
}

TEST_CASE("a file without a whole interpreter is no script") {
  CHECK(words_of("echo") == "|");
  CHECK(words_of("#!  \n/bin/sh") == "|");
  CHECK(words_of("#!/" + std::string(300, 'x')) == "|");
}

}  // namespace
}  // namespace interpose
