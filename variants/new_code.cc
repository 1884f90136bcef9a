#include "variants/new_code.h"

#include "interpose/code_writer.h"
#include "interpose/handler.h"
#include "rdtsc/instructions.h"
#include "rdtsc/traps.h"
#include "variants/backing.h"
#include "variants/channel.h"
#include "variants/detours.h"

namespace variants {

namespace {

constinit bool jemalloc_is_mapped = false;

}  // namespace

bool uses_jemalloc() { return jemalloc_is_mapped; }

void prepare_mapped_code(const Replica& replica, std::uint32_t known_file, Address address,
                         interpose::Range part) {
  if (known_file == Backing::kUnknownFile) return prepare_unknown_code();
  const interpose::CodeBatch batch;
  install_detours(known_file, address, part);
  if (the_variant.run().known_files[known_file].has_jemalloc) {
    jemalloc_is_mapped = true;
    notify(replica, protocol::Notice::kJemalloc);
  }

  const protocol::InstructionSites& sites = the_variant.run().known_files[known_file].sites;
  const interpose::Range searched =
      interpose::pages_of(sites.searched_start, sites.searched_end - sites.searched_start);
  if (!the_variant.run().rewrite || !searched.contains(part)) return prepare_unknown_code();
  if (sites.has_other_counter) rdtsc::require_traps(rdtsc::kCounterTrap);
  if (sites.has_other_cpuid) rdtsc::require_traps(rdtsc::kCpuidTrap);
  for (const std::uint32_t offset : std::span(sites.offsets).first(sites.count)) {
    if (part.contains(offset)) rdtsc::rewrite_ahead(address + (offset - part.start));
  }
}

void prepare_unknown_code() { rdtsc::require_traps(rdtsc::kBothTraps); }

}  // namespace variants

void interpose::handle_undone_patch(Event event) { rdtsc::require_traps(rdtsc::trap_for(event)); }
