#include "mvx/extract/command.h"

#include "mvx/base/file.h"
#include "mvx/extract/analysis.h"
#include "mvx/options/builds.h"

namespace mvx::extract {

int extract_policies(const Options& options) {
  flow::Policy all;
  for (const std::string& name : options.programs) {
    const Program program = load_program(find_program(name), options.opened);
    for (const Image& image : program.images) {
      if (is_same_file(status_of(image.path), status_of(options.output)))
        throw Error("cannot write the flow policy to {}: it is also a file of the program",
                    quote(options.output.native()));
    }
    flow::merge(all, derive_policy(program));
  }
  flow::extend_policy_file(options.output, all);
  return 0;
}

}  // namespace mvx::extract
