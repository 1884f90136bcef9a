// Whatever a follower sends as evidence, its sizes are then in range and its names end.
#include "mvx/report/thread_dump.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {

void fuzz(std::string_view input) {
  const InputFile file(input);
  const auto dump = read_dump(&file.descriptor);
  require((dump != nullptr) == (input.size() >= sizeof(protocol::Evidence)));
  if (!dump) return;

  const protocol::Evidence& evidence = dump->evidence;
  for (const auto* samples : {&evidence.own_samples, &evidence.leader_samples}) {
    for (const protocol::Sample& sample : *samples) {
      // The sanitizer checks each bool that is loaded.
      require(sample.exists + sample.is_cut <= 2 && sample.size <= sample.bytes.size());
    }
  }
  for (const auto* names : {&evidence.own_descriptors, &evidence.leader_descriptors}) {
    for (const protocol::DescriptorName& name : *names) require(name.back() == '\0');
  }
  require(evidence.input_source.back() == '\0');
  require(dump->modules.size() <= protocol::kMaxModules);
  for (const protocol::Module& module : dump->modules) require(module.path.back() == '\0');
  require(dump->stack.size() <= protocol::kMaxStackCopy);
  require(sizeof evidence + dump->modules.size() * sizeof(protocol::Module) + dump->stack.size() +
              dump->sanitizer_text.size() <=
          input.size());
}

}  // namespace mvx::fuzzing
