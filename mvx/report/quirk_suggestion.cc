#include "mvx/report/quirk_suggestion.h"

#include <fmt/format.h>

#include <algorithm>

#include "mvx/toml/toml_file.h"

namespace mvx {
namespace {

bool is_reordered(const Finding& finding, const ThreadDump& follower) {
  const protocol::Divergence& divergence = finding.divergence;
  const bool has_own_heap =
      finding.leader_window != finding.follower_window &&
      follower.evidence.heap_start - finding.follower_window < protocol::kWindowSize;
  return has_own_heap && divergence.has_excerpts &&
         divergence.kind == protocol::DivergenceKind::kData &&
         std::ranges::is_permutation(text_of(divergence.leader_bytes),
                                     text_of(divergence.follower_bytes));
}

}  // namespace

std::string suggest_quirk(const Finding& finding, const Analysis& analysis) {
  const ThreadDump* dump = analysis.follower.dump.get();
  if (dump == nullptr || dump->modules.empty() || finding.divergence.follows_rules ||
      analysis.hint.is_partial || (!analysis.hint.is_about_data && !is_reordered(finding, *dump)))
    return "";
  return fmt::format("[[quirk]]\nmechanism = \"code-layout\"\nexecutables = [{}]\n",
                     spell_text(dump->modules.front().path.data()));
}

}  // namespace mvx
