// The options of `mvx run`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mvx {

enum class Layout { kDisjoint, kSame };
enum class Order { kExact, kRelaxed };
enum class OnDivergence { kDrop, kStop };

struct RunOptions {
  std::vector<std::string> command;
  unsigned variants = 2;
  Layout layout = Layout::kDisjoint;
  Order order = Order::kExact;
  OnDivergence on_divergence = OnDivergence::kDrop;
  double stall_timeout = 5;
  std::filesystem::path report_dir;  // Empty for the default.
  std::filesystem::path summary;     // Empty for none.
  int divergence_exit_code = 123;
  std::string name;  // Empty for mvx's pid.
  bool no_rewrite = false;
};

}  // namespace mvx
