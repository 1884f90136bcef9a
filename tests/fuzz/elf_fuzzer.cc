// The coordinator searches every file that a program maps for places to patch.
#include <span>

#include "mvx/elf/detour_finder.h"
#include "mvx/elf/site_finder.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {
namespace {

void check_detour(const protocol::Detour& detour, std::size_t file_size) {
  constexpr std::size_t kJumpSize = 5;
  require(detour.replaced_size >= kJumpSize && detour.file_offset < file_size &&
          detour.file_offset + detour.replaced_size <= file_size);
  require(detour.moved_size <= detour.moved.size());
  require(detour.displacement_at == 0 ||
          detour.displacement_at + sizeof(std::int32_t) <= detour.moved_size);
}

}  // namespace

void fuzz(std::string_view input) {
  const InputFile file(input);
  const ElfFile elf(file.descriptor.get());

  const protocol::InstructionSites sites = find_instruction_sites(elf);
  require(sites.count <= sites.offsets.size());
  for (const std::uint32_t offset : std::span(sites.offsets).first(sites.count)) {
    require(offset < input.size());
    const std::string_view code = input.substr(offset);
    require(code.starts_with("\x0f\x31") || code.starts_with("\x0f\x01\xf9") ||
            code.starts_with("\x0f\xa2"));
  }

  protocol::KnownFile known;
  static const Quirks quirks = built_in_quirks();
  apply_quirks(elf, "", quirks, {.layouts_differ = true, .relaxed = true, .chooses_layout = true},
               known);
  require(known.detour_count <= known.detours.size());
  for (const protocol::Detour& detour : std::span(known.detours).first(known.detour_count))
    check_detour(detour, input.size());

  // Few mutations of a whole file would reach a function's first instructions.
  if (elf.get() != nullptr) return;
  const Bytes function(input.begin(), input.end());
  for (const int calls_before : {0, 2}) {
    if (const auto detour = plan_detour(function, calls_before))
      check_detour(*detour, input.size());
  }
}

}  // namespace mvx::fuzzing
