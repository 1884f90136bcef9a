// Whether rules cover a difference that a follower has gone on from.
#pragma once

#include <span>

#include "mvx/suggest/sample.h"
#include "variants/protocol/messages.h"

namespace mvx {

struct Occurrence {
  bool is_covered_by(std::span<const protocol::Rule> rules) const;

  protocol::Divergence divergence;  // With the first build as the leader.
  suggest::Episode episode;         // If it is in data.
};

}  // namespace mvx
