// The detours that a process has installed, by the address at which each enters the monitor.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "interpose/kernel.h"
#include "interpose/rewriter.h"
#include "variants/protocol/known_file.h"

namespace variants {

// Old entries stay when a library is unloaded, and make way in turn.
template <typename Value, std::size_t kCapacity>
class DetourTable {
 public:
  void install(const protocol::Detour& detour, Address function, Value value) {
    const Address entry = interpose::detour_code(
        {function, function + detour.replaced_size},
        std::span(detour.moved).first(detour.moved_size), detour.displacement_at,
        detour.kind == protocol::Detour::Kind::kCounted ? interpose::Event::kLockEntry
                                                        : interpose::Event::kDetourEntry);
    if (entry == 0) return;
    auto* row = std::ranges::find(rows_, entry, &Row::entry);
    if (row == rows_.end()) row = &rows_[count_++ % kCapacity];
    *row = {entry, value};
  }

  void carry(Carrier& carrier) {
    std::size_t used = std::min(count_, kCapacity);
    carrier.carry(count_);
    for (Row& row : carrier.carry_first(rows_, used)) carrier.move(row.entry);
  }

  std::optional<Value> find(Address entry) const {
    const std::span used = std::span(rows_).first(std::min(count_, kCapacity));
    const auto row = std::ranges::find(used, entry, &Row::entry);
    return row != used.end() ? std::optional(row->value) : std::nullopt;
  }

 private:
  struct Row {
    Address entry = 0;
    Value value{};
  };

  std::array<Row, kCapacity> rows_{};
  std::size_t count_ = 0;
};

}  // namespace variants
