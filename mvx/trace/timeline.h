// Holds events and their texts until their order among all threads is certain.
#pragma once

#include <array>
#include <cstdint>

#include "mvx/tap/sequencer.h"
#include "mvx/trace/event.h"

namespace mvx::trace {

class Timeline {
 public:
  // Where the text of the next event is to be printed.
  Text& text() { return texts_[current_]; }
  // How much of that there is.
  std::size_t text_size() const { return texts_[current_].size() - start_; }

  void add(std::uint64_t order, const Event& event) {
    sequencer_.add(order, {event, start_, static_cast<std::uint32_t>(text_size()), current_});
    start_ = text().size();
  }

  // Visits each event that is due, with its text.
  template <typename Visit>
  void end_round(Visit visit) {
    sequencer_.end_round([&](Item& item) {
      visit(item.event, texts_[item.buffer].view().substr(item.start, item.size));
    });
    // No event waits for more than one round, so the other buffer is free.
    current_ ^= 1;
    text().clear();
    start_ = 0;
  }

 private:
  struct Item {
    Event event;
    std::size_t start;
    std::uint32_t size;
    std::uint32_t buffer;
  };

  Sequencer<Item> sequencer_;
  std::array<Text, 2> texts_;
  std::uint32_t current_ = 0;
  std::size_t start_ = 0;
};

}  // namespace mvx::trace
