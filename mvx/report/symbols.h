// What the addresses in a dump mean, according to libdw.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/report/finding.h"
#include "mvx/report/frame.h"
#include "mvx/report/thread_dump.h"

struct Dwfl;

namespace mvx {

class Symbols {
 public:
  // `recorded_file` may be empty. What it has comes before the file system.
  Symbols(const ThreadDump& dump, const FileFinder& recorded_file);

  Dwfl* session() const { return session_.get(); }
  bool is_code(std::uint64_t address) const { return code_at(address) != nullptr; }

  // One frame, and before it one for each function that is inlined there.
  Backtrace frames_at(std::uint64_t address) const;

  // The module, offset and symbol of code or data. The module is empty if it is in none.
  Frame symbol_at(std::uint64_t address) const;

 private:
  void add(const protocol::Module& module, Descriptor file);
  const protocol::Module* code_at(std::uint64_t address) const;

  const ThreadDump& dump_;
  std::vector<Descriptor> files_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
};

}  // namespace mvx
