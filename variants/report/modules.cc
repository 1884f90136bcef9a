#include "variants/report/modules.h"

#include <sys/stat.h>

#include <algorithm>

#include "variants/engine/stages.h"

namespace variants {

namespace {

using protocol::Module;

constinit std::array<Module, protocol::kMaxModules> modules{};
constinit std::size_t module_count = 0;

}  // namespace

Module identify_module(const Call& call, int descriptor) {
  Module module{};
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  module.identity = {status.st_dev, status.st_ino};
  read_link(descriptor, module.path);
  run_hooks(stage::IdentifyingModule{module, descriptor, call.for_loader && module_count == 0},
            call.replica);
  return module;
}

void forget_modules(Replica& replica, Range range) {
  const auto is_gone = [&](const Module& module) {
    return range.overlaps({module.start, module.end});
  };
  const std::size_t gone =
      std::ranges::remove_if(std::span(modules).first(module_count), is_gone).size();
  module_count -= gone;
  if (gone != 0) run_hooks(stage::ModuleGone{}, replica);
}

const Module* module_at(Address address) {
  for (const Module& module : all_modules()) {
    if (Range{module.start, module.end}.contains(address)) return &module;
  }
  return nullptr;
}

void note_module(Replica& replica, Module module, Address address, Range part) {
  module.start = address;
  module.end = address + part.size();
  module.file_offset = part.start;
  forget_modules(replica, {module.start, module.end});
  if (module_count < modules.size()) modules[module_count++] = module;
}

std::span<const Module> all_modules() { return std::span(modules).first(module_count); }

void carry_modules(Carrier& carrier) {
  for (Module& module : carrier.carry_first(modules, module_count))
    carrier.move(module.start, module.end);
}

}  // namespace variants
