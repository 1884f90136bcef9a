// A binary is refused with one line, or gets a policy that survives being written and read again.
#include "mvx/base/error.h"
#include "mvx/extract/analysis.h"
#include "mvx/flow/policy_file.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {

void fuzz(std::string_view input) {
  flow::Policy policy;
  try {
    extract::Program program;
    program.images.push_back(extract::parse_image(std::string(input)));
    program.images.front().build = "ab";
    program.loaded_at_start = 1;
    policy = extract::derive_policy(program);
  } catch (const Error& error) {
    require(is_plain_line(error.what()));
    return;
  }
  for (const flow::Site& site : policy.executables.at("ab").sites)
    require(site.offset < input.size());
  // This takes twenty times as long as the analysis, so only some inputs get it.
  if (std::hash<std::string_view>()(input) % 64 != 0) return;
  require(flow::parse_policy(flow::policy_text(policy)).executables.at("ab").transitions ==
          policy.executables.at("ab").transitions);
}

}  // namespace mvx::fuzzing
