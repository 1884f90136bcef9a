// One call, as far as the leader has noted it, and how it is printed.
#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/syscalls/table.h"
#include "mvx/trace/names.h"
#include "mvx/trace/snapshot.h"
#include "variants/protocol/record.h"

namespace mvx::trace {

struct Call {
  protocol::Entry entry{};
  const interpose::syscalls::Description* row = nullptr;
  Snapshot before;
  Snapshot after;
  std::int64_t result = 0;
  // The arguments that cannot be printed, or not in full, until the call has returned.
  interpose::syscalls::ArgumentSet unprinted;

  // The value of the argument that another depends on, or 1 if there is none.
  std::uint64_t linked(interpose::syscalls::Argument argument) const;
};

struct Style {
  std::size_t limit;           // -s
  std::string_view separator;  // Between arguments.
};

constexpr bool is_error(std::int64_t result) { return result < 0 && result >= -4095; }

// In arguments.cc. The first sets `unprinted`, and returns whether the second has work to do.
bool print_inputs(Text& out, Call& call, const Style& style);
void print_outputs(Text& out, const Call& call, const Style& style);

// In values.cc: an argument that is printed without a look at memory.
void print_value(Text& out, const Call& call, std::size_t index);

// In results.cc.
void print_result(Text& out, const Call& call, const Style& style);
void print_error_name(Text& out, int error);
void print_call_name(Text& out, std::uint64_t number);

}  // namespace mvx::trace
