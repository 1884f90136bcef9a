// What the addresses in a dump mean, according to libdw.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/elf/elf_file.h"
#include "mvx/report/finding.h"
#include "mvx/report/frame.h"
#include "mvx/report/thread_dump.h"

struct Dwfl;

namespace mvx {

class Symbols {
 public:
  // `recorded_file` may be empty. What it has comes before the file system.
  // With `is_brief`, the runtimes' debug files are not read, which takes most of the time.
  Symbols(const ThreadDump& dump, const FileFinder& recorded_file, bool is_brief = false);

  Dwfl* session() const { return session_.get(); }
  bool is_code(std::uint64_t address) const { return code_at(address) != nullptr; }

  // One frame, and before it one for each function that is inlined there.
  Backtrace frames_at(std::uint64_t address) const;

  // The module, offset and symbol of code or data. The module is empty if it is in none.
  Frame symbol_at(std::uint64_t address) const;

  struct Function {
    std::uint64_t start = 0;
    Bytes code;  // Empty if no function is known to be there.
  };
  Function function_at(std::uint64_t address) const;
  // Whether a table says how to get from the address to its caller.
  bool can_unwind(std::uint64_t address) const;
  // Empty if the module has none.
  std::string build_id_at(std::uint64_t address) const;

 private:
  void add(const protocol::Module& module, Descriptor file);
  const protocol::Module* code_at(std::uint64_t address) const;

  const ThreadDump& dump_;
  std::vector<Descriptor> files_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
};

}  // namespace mvx
