// A flow policy is refused with one line, or survives being written and read again.
#include "mvx/base/error.h"
#include "mvx/flow/policy_file.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {

void fuzz(std::string_view input) {
  flow::Policy policy;
  try {
    policy = flow::parse_policy(input);
  } catch (const Error& error) {
    require(is_plain_line(error.what()));
    return;
  }
  const flow::Policy again = flow::parse_policy(flow::policy_text(policy));
  require(again.paths == policy.paths && again.executables.size() == policy.executables.size());
  for (const auto& [build, executable] : policy.executables) {
    require(again.executables.at(build).transitions == executable.transitions);
    require(again.executables.at(build).sites == executable.sites);
  }
}

}  // namespace mvx::fuzzing
