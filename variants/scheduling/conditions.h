// Choosing the few values that a follower's breakpoint tests at each visit.
//
// They should fail at nearly every earlier visit, or the search is slow. But they must hold at the
// right one, or it is missed. So they leave out the bits that may depend on a variant's window.
#pragma once

#include <array>
#include <optional>

#include "interpose/x86/site_chooser.h"
#include "variants/scheduling/state_digest.h"

namespace variants {

class ConditionChooser {
 public:
  // Outside a short loop, a value that looks random may well be the hash of an address.
  ConditionChooser(Normaliser normaliser, bool is_in_loop)
      : normaliser_(normaliser), is_in_loop_(is_in_loop) {}

  // What has changed in the last few steps.
  void offer_recent(const interpose::Change& change);
  // What has changed since an earlier survey.
  void offer_counter(const interpose::Change& change);

  // A condition for each half of the word that has changed and is safe.
  using Parts = std::array<std::optional<interpose::Condition>, 2>;
  Parts safe_parts(const interpose::Change& change, bool trusts_any = false) const;

  void put_in(protocol::ExactPoint& point) const;

 private:
  struct Ranked {
    interpose::Condition condition;
    std::uint64_t rank = 0;  // 0 if the place is empty.
  };
  static void keep_if_better(std::span<Ranked> best, Ranked offered);

  Normaliser normaliser_;
  bool is_in_loop_;
  // Those with the highest ranks, in order.
  std::array<Ranked, 4> recent_{};
  std::array<Ranked, interpose::Breakpoint::kMaxConditions - 4> counters_{};
  bool has_counter_ = false;
};

}  // namespace variants
