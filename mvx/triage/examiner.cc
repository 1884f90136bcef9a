#include "mvx/triage/examiner.h"

#include <sstream>

#include "mvx/options/builds.h"
#include "mvx/report/differing_bytes.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;

// So many inputs show whether the program depends on its low address bits as a matter of course.
constexpr std::size_t kSampleSize = 7;

bool comes_from_fill(Bug bug) {
  return bug == Bug::kUseAfterFree || bug == Bug::kUninitialised || bug == Bug::kPadding;
}

// Without the fill, the same memory holds stale pointers, which are no other bug.
bool is_in_filled_bytes(const protocol::Divergence& unfilled, const protocol::Divergence& filled) {
  const Stretch stretch = first_stretch(filled);
  const bool goes_on = stretch.start + stretch.size == filled.follower_bytes.bytes.size();
  return unfilled.has_excerpts && unfilled.leader.number == filled.leader.number &&
         unfilled.leader.arguments[0] == filled.leader.arguments[0] &&
         (goes_on || unfilled.first_difference - filled.first_difference < stretch.size);
}

bool is_same_difference(const Suspect& one, const Suspect& other) {
  const auto facts = [](const protocol::Divergence& divergence) {
    return std::tuple(divergence.kind, divergence.leader.number, divergence.follower.number);
  };
  return facts(one.finding.divergence) == facts(other.finding.divergence);
}

// As when a table that is keyed by addresses is printed.
bool is_reordered(const protocol::Divergence& divergence) {
  return divergence.has_excerpts && std::ranges::is_permutation(text_of(divergence.leader_bytes),
                                                                text_of(divergence.follower_bytes));
}

}  // namespace

Examiner::Examiner(const Options& options, const Corpus& corpus, Runner& runner)
    : options_(options), corpus_(corpus), runner_(runner), diversity_(plain()) {
  const RunOptions& run = options.run;
  if (run.copies() < 2) return;
  diversity_.layout = run.layout == Layout::kAuto ? Layout::kScattered : run.layout;
  // A sanitizer looks after its own heap.
  diversity_.fills_heap = options.chooses_fill
                              ? run.order == Order::kExact &&
                                    !is_built_with_sanitizer(find_program(run.command.front()))
                              : run.fills_heap;
}

Diversity Examiner::plain() const {
  const Layout layout = options_.run.layout;
  return {layout == Layout::kScattered ? Layout::kDisjoint : layout, false};
}

Examiner::Trial Examiner::attempt(const fs::path& input, Diversity diversity, bool records) {
  Trial trial{diversity, runner_.run(input, diversity, records), {}};
  trial.suspect = worst_suspect(trial.observation);
  // What mvx says about the program itself is the same for each input.
  std::istringstream lines(std::exchange(has_run_, true) ? "" : trial.observation.notes);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("mvx: ")) notes_.push_back(line.substr(line.find(' ') + 1));
  }
  return trial;
}

// The table of quirks knows runtimes that depend on the addresses of their objects.
bool Examiner::needs_code_layout(const fs::path& input) {
  if (options_.run.layout != Layout::kAuto || std::exchange(has_checked_quirks_, true) ||
      !runner_.run(input, plain()).has_code_layout)
    return false;
  diversity_ = {Layout::kAuto, !options_.chooses_fill && diversity_.fills_heap};
  return true;
}

bool Examiner::bears_scattering() {
  if (options_.run.layout != Layout::kAuto || std::exchange(has_checked_scattering_, true))
    return true;
  const auto minds = [&](const fs::path& input) {
    try {
      return attempt(input, {Layout::kScattered}).is_unexplained() &&
             !attempt(input, plain()).has_diverged();
    } catch (const InputError&) {
      return false;
    }
  };
  const fs::path empty = runner_.folder() / "empty";
  const Descriptor made(creat(empty.c_str(), S_IRUSR | S_IWUSR));
  // An input that has come from a fuzzer may well be the one that has found a bug. Most do not.
  const std::size_t count = std::min(corpus_.inputs.size(), kSampleSize);
  std::size_t minding = 0;
  for (std::size_t i = 0; i < count; ++i)
    minding += minds(corpus_.inputs[i * corpus_.inputs.size() / count].path) ? 1 : 0;
  if (2 * minding <= count + 1 && !minds(empty)) return true;
  diversity_.layout = Layout::kAuto;
  notes_.emplace_back(
      "the program depends on the low bits of its addresses whatever the input, so those are not "
      "varied; --layout scattered reports that");
  return false;
}

Examiner::Trial Examiner::explain(const fs::path& input, Trial trial) {
  // A copy that is not perturbed also follows threads exactly.
  Trial exact = attempt(input, plain());
  if (exact.is_unexplained() && exact.diversity.layout != Layout::kSame &&
      !attempt(input, {Layout::kSame}).has_diverged())
    exact.cause = Bug::kOtherLeak;
  if (exact.has_diverged() || !trial.is_unexplained()) return exact;
  const auto alone = [&](bool is_on, Diversity only) {
    return is_on ? std::optional(attempt(input, only)) : std::nullopt;
  };
  std::optional by_fill = alone(trial.diversity.fills_heap, {plain().layout, true});
  std::optional by_layout = alone(trial.diversity.scatters(), {Layout::kScattered});
  // Threads that are followed inexactly differ by chance, and then each time somewhere else.
  const auto repeats = [&](const std::optional<Trial>& other) {
    return other && other->has_diverged() &&
           (!other->is_unexplained() || is_same_difference(*other->suspect, *trial.suspect));
  };
  const bool needs_fill = repeats(by_fill);
  const bool needs_layout = repeats(by_layout);
  // All that these two have in common is that they do not follow exactly.
  if (needs_fill && needs_layout && by_fill->is_unexplained() && by_layout->is_unexplained())
    return exact;
  if (needs_fill) {
    if (by_fill->is_unexplained()) by_fill->cause = Bug::kUninitialised;
    return std::move(*by_fill);
  }
  if (!needs_layout)
    return repeats(attempt(input, trial.diversity)) ? std::move(trial) : std::move(exact);
  if (!by_layout->is_unexplained()) return std::move(*by_layout);
  const bool is_chosen = options_.run.layout == Layout::kAuto;
  if (!bears_scattering() || (is_chosen && is_reordered(by_layout->suspect->finding.divergence)))
    return exact;
  by_layout->cause = Bug::kOtherLeak;
  return std::move(*by_layout);
}

Examiner::Trial Examiner::confirm(const fs::path& input, Diversity diversity) {
  Trial trial = attempt(input, diversity);
  if (!trial.has_diverged() || !diversity.perturbs()) return trial;
  if (needs_code_layout(input)) return confirm(input, diversity_);
  if (trial.is_unexplained() || trial.suspect->bug == Bug::kUnsupported)
    trial = explain(input, std::move(trial));
  if (!trial.suspect || !trial.diversity.fills_heap ||
      !comes_from_fill(trial.cause.value_or(trial.suspect->bug)))
    return trial;
  // A follower ends at its first difference, so padding that is always there would hide all else.
  Trial unfilled = confirm(input, {diversity.layout});
  const bool is_worse =
      unfilled.suspect &&
      unfilled.cause.value_or(unfilled.suspect->bug) < trial.cause.value_or(trial.suspect->bug) &&
      !is_in_filled_bytes(unfilled.suspect->finding.divergence, trial.suspect->finding.divergence);
  return is_worse ? std::move(unfilled) : std::move(trial);
}

std::optional<Diagnosis> Examiner::examine(const fs::path& input) {
  Trial trial = confirm(input, diversity_);
  if (!trial.suspect) return std::nullopt;
  const Bug seen = trial.suspect->bug;
  if (seen == Bug::kUnsupported)
    throw InputError("mvx cannot follow its run: " + describe_difference(trial.suspect->finding));
  const auto diagnose = [cause = trial.cause](Trial& shown, const Watcher& watch) {
    Suspect& suspect = shown.suspect.value();
    suspect.bug = cause.value_or(suspect.bug);
    Origin origin = find_origin(suspect, watch);
    return Diagnosis{std::move(suspect), std::move(origin), shown.diversity,
                     std::move(shown.observation.output)};
  };

  // A recording costs more than a run, and most crashes need none.
  bool needs_replay = false;
  Diagnosis first = diagnose(trial, [&](unsigned, const protocol::Watchpoint&) {
    needs_replay = true;
    return std::nullopt;
  });
  if (!needs_replay) return first;
  Trial recorded = attempt(input, trial.diversity, true);
  if (!recorded.suspect || recorded.suspect->bug != seen) return first;
  return diagnose(recorded, std::bind_front(&Runner::watch, &runner_));
}

}  // namespace mvx::triage
