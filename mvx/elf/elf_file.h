// Reading an ELF file through libelf. It is read, not mapped, so that a file which is cut short
// meanwhile cannot bring the coordinator down.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace mvx {

using Bytes = std::vector<std::uint8_t>;

class ElfFile {
 public:
  explicit ElfFile(int descriptor);

  // Null if it is not an ELF file, which libelf's functions take for an error.
  Elf* get() const { return elf_.get(); }
  const std::vector<GElf_Phdr>& segments() const { return segments_; }

  // Visits the functions that it defines, unless none of its symbols has any of `parts` in it.
  void for_each_function(std::span<const std::string_view> parts,
                         const std::function<void(std::string_view, const GElf_Sym&)>& visit) const;

  // Its own name as a library, and the names of those that it needs.
  std::vector<std::string_view> library_names() const;

  bool has_section(std::string_view name) const;

  // Where in the file an address comes from.
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;

  // These return less, or nothing, for what is not in the file.
  std::span<std::uint8_t> read(std::uint64_t offset, std::span<std::uint8_t> buffer) const;
  Bytes read_at_address(std::uint64_t address, std::size_t size) const;

 private:
  int descriptor_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::vector<GElf_Phdr> segments_;
};

}  // namespace mvx
