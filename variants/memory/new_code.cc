#include "variants/memory/new_code.h"

#include <span>

#include "interpose/code_writer.h"
#include "rdtsc/instructions.h"
#include "rdtsc/traps.h"
#include "variants/engine/stages.h"
#include "variants/memory/backing.h"
#include "variants/memory/stages.h"

namespace variants {

void prepare_mapped_code(Replica& replica, std::uint32_t known_file, Address address, Range part) {
  if (known_file == Backing::kUnknownFile) return prepare_unknown_code();
  const interpose::CodeBatch batch;
  const protocol::KnownFile& file = the_variant.run().known_files[known_file];
  run_hooks(stage::PatchingCode{file, address, part}, replica);
  const protocol::InstructionSites& sites = file.sites;
  const Range searched =
      interpose::pages_of(sites.searched_start, sites.searched_end - sites.searched_start);
  if (!settings().rewrite || !searched.contains(part)) return prepare_unknown_code();
  if (sites.has_other_counter) rdtsc::require_traps(rdtsc::kCounterTrap);
  if (sites.has_other_cpuid) rdtsc::require_traps(rdtsc::kCpuidTrap);
  for (const std::uint32_t offset : std::span(sites.offsets).first(sites.count)) {
    if (part.contains(offset)) rdtsc::rewrite_ahead(address + (offset - part.start));
  }
}

void prepare_unknown_code() { rdtsc::require_traps(rdtsc::kBothTraps); }

}  // namespace variants

void interpose::handle_undone_patch(Event event) { rdtsc::require_traps(rdtsc::trap_for(event)); }
