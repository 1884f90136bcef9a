// The table of functions in .eh_frame_hdr, which stripped files have too.
#pragma once

#include <optional>
#include <vector>

#include "mvx/elf/elf_file.h"

namespace mvx {

// It is empty unless the file has the one encoding that linkers write.
class FunctionTable {
 public:
  explicit FunctionTable(const ElfFile& file);

  struct Function {
    std::uint64_t start;
    std::uint64_t end;
  };

  // The last function that starts at or before `address`.
  std::optional<Function> before(std::uint64_t address) const;

 private:
  struct Entry {
    std::int32_t start;
    std::int32_t description;
  };

  const ElfFile& file_;
  std::uint64_t base_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace mvx
