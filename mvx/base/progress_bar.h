// A line on stderr that shows how far something has got, if that is a terminal.
#pragma once

#include <cstdint>
#include <string>

#include "mvx/base/system.h"

namespace mvx {

class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  // It is redrawn a few times a second at most.
  void show(std::uint64_t done, std::uint64_t total);
  void clear();
  // Before other text goes to the terminal. The bar stays away while a line is unfinished.
  void make_way(bool ends_line);

 private:
  std::string label_;
  bool has_terminal_;
  bool has_room_ = true;
  bool is_drawn_ = false;
  Clock::time_point drawn_at_;
};

}  // namespace mvx
