// Finding the functions to detour in a program or library, and decoding their first instructions
// so that the monitor need not.
#pragma once

#include <optional>
#include <span>

#include "mvx/elf/elf_file.h"
#include "mvx/quirks/quirk.h"
#include "variants/protocol/arena.h"

namespace mvx {

struct Needs {
  bool layouts_differ = false;
  bool relaxed = false;
  bool has_other_builds = false;
  bool chooses_layout = false;
  bool continues = false;
  bool fills_heap = false;

  bool operator==(const Needs&) const = default;
};

// Fills in what the quirks say about the file, whose real path is `path`.
void apply_quirks(const ElfFile& file, const std::string& path, const Quirks& quirks, Needs needs,
                  protocol::KnownFile& known);

// The instructions of `function` that can make way for a jump, after that many direct calls. The
// function never jumps among them. The offset is within the function.
std::optional<protocol::Detour> plan_detour(std::span<const std::uint8_t> function,
                                            int calls_before);

}  // namespace mvx
