// Which memory the record of a plain call has: what inputs.cc and outputs.cc come to where each
// buffer takes one frame. The functions return false if that is not so, or if `visit` does.
#pragma once

#include <linux/limits.h>
#include <sys/epoll.h>

#include "variants/arguments.h"
#include "variants/shortcuts/plain_call.h"

namespace variants {

template <typename Row, typename Visit>
bool visit_input(const PlainCall<Row>& call, std::size_t index, Visit visit) {
  using syscalls::Kind;
  const syscalls::Argument argument = call.description.arguments[index];
  const Address address = call.argument(index);
  const auto input = [&](Address start, std::uint64_t count, std::size_t item_size = 1) {
    return count <= ringbuf::kMaxFrameSize / item_size &&
           visit(Tag::kInput, start, count * item_size);
  };
  if (argument.kind == Kind::kLength || address == 0) return true;
  switch (argument.kind) {
    case Kind::kOut:
    case Kind::kOutResult:
    case Kind::kOutEpollEvents:
      return true;
    case Kind::kIn:
    case Kind::kInOut:
      return input(address, call.amount_for(argument), argument.size);
    case Kind::kData:
      return input(address, call.amount_for(argument));
    case Kind::kPath: {
      const std::size_t length = interpose::string_length(address, PATH_MAX).value_or(PATH_MAX);
      return length < PATH_MAX && input(address, length + 1);
    }
    case Kind::kDataVector: {
      bool passes = true;
      const std::uint64_t total = for_each_segment(
          address, call.amount_for(argument), {0, kDataComparedFirst},
          [&](Address start, std::size_t size) { passes = passes && input(start, size); });
      return passes && total <= kDataComparedFirst &&
             visit(Tag::kOutput, interpose::address_of(&total), sizeof total);
    }
    default:
      return false;
  }
}

template <typename Row, typename Visit>
bool visit_output(const PlainCall<Row>& call, std::size_t index, long result, Visit visit) {
  using syscalls::Kind;
  const syscalls::Argument argument = call.description.arguments[index];
  const Address address = call.argument(index);
  const auto output = [&](std::uint64_t count, std::size_t item_size) {
    return count <= ringbuf::kMaxFrameSize / item_size &&
           visit(argument.kind, address, count * item_size);
  };
  if (address == 0 || (failed(result) && argument.kind != Kind::kInOut)) return true;
  switch (argument.kind) {
    case Kind::kOut:
    case Kind::kInOut:
      return output(call.amount_for(argument), argument.size);
    case Kind::kOutResult:
      return output(std::min<std::uint64_t>(call.amount_for(argument), result), argument.size);
    case Kind::kOutEpollEvents:
      return output(std::min<std::uint64_t>(call.amount(2), result), sizeof(epoll_event));
    default:
      return true;  // Outgoing data, since visit_input() has turned down all other kinds.
  }
}

// Calls `visit(tag, address, size)` for each frame between the entry and the real call.
template <typename Row, typename Visit>
bool for_each_input(const PlainCall<Row>& call, Visit visit) {
  return !Row::kIsKnown || call.all_of(call.description.in_memory, [&](std::size_t index) {
    return visit_input(call, index, visit);
  });
}

// Calls `visit(kind, address, size)` for each frame after the result.
template <typename Row, typename Visit>
bool for_each_output(const PlainCall<Row>& call, long result, Visit visit) {
  return !Row::kIsKnown || call.all_of(call.description.after_call, [&](std::size_t index) {
    return visit_output(call, index, result, visit);
  });
}

}  // namespace variants
