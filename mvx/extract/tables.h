// The C library's constant tables of functions, of which a program uses few.
//
// A stripped file does not say where a table ends. A compiler aligns each to 32 bytes, so one is
// taken to end at the next such address that something names. That would be wrong for a table whose
// later rows are named too, so it is not applied to other files, whose tables all count as used.
#pragma once

#include "mvx/extract/graph.h"

namespace mvx::extract {

class Tables {
 public:
  explicit Tables(const Graph& graph);

  // Whether the address is in a table that nothing has been found to use.
  bool is_unused(Address address) const { return find(address) != unused_.end(); }
  // Counts the table with this address as used. Returns it, if that is new.
  std::optional<Range> use(Address address);

 private:
  using Ends = std::map<Address, Address>;  // By start.

  Ends::const_iterator find(Address address) const;

  Ends unused_;
};

}  // namespace mvx::extract
