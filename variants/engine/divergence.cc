#include <string_view>

#include "variants/engine/stages.h"

namespace variants {

void diverge(const Call& call, const Mismatch& mismatch) {
  run_hooks(stage::Diverged{mismatch}, call);
  fail("a divergence has not been reported");
}

void diverge(const Call& call, DivergenceKind kind, int argument) {
  diverge(call, {kind, argument});
}

void cannot_follow(const Call& call, std::string_view reason) {
  diverge(call, {.kind = DivergenceKind::kUnsupported, .reason = reason});
}

}  // namespace variants
