#include <string_view>

#include "variants/engine/stages.h"

namespace variants {

void diverge(const Call& call, const Mismatch& mismatch) {
  run_hooks(stage::Diverged{mismatch}, call);
  interpose::fail("a divergence has not been reported");
}

void diverge(const Call& call, protocol::DivergenceKind kind, int argument) {
  diverge(call, {kind, argument});
}

void cannot_follow(const Call& call, std::string_view reason) {
  diverge(call, {.kind = protocol::DivergenceKind::kUnsupported, .reason = reason});
}

}  // namespace variants
