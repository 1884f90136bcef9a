#include "mvx/base/progress_bar.h"

#include <algorithm>

#include "mvx/base/descriptor.h"

namespace mvx {
namespace {

constexpr std::size_t kWidth = 30;
constexpr std::chrono::milliseconds kPeriod{100};

}  // namespace

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), has_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(std::uint64_t done, std::uint64_t total) {
  if (!has_terminal_ || !has_room_ || total == 0 || Clock::now() - drawn_at_ < kPeriod) return;
  drawn_at_ = Clock::now();
  is_drawn_ = true;
  const std::uint64_t percent = 100 * std::min(done, total) / total;
  std::string bar(percent * kWidth / 100, '#');
  bar.resize(kWidth, '.');
  // The cursor goes back, so that a line from another thread replaces the bar.
  write_fully(STDERR_FILENO,
              "mvx: " + label_ + " [" + bar + "] " + std::to_string(percent) + "%\r");
}

void ProgressBar::clear() {
  if (std::exchange(is_drawn_, false)) write_fully(STDERR_FILENO, "\x1b[K");
}

void ProgressBar::make_way(bool ends_line) {
  clear();
  has_room_ = ends_line;
}

}  // namespace mvx
