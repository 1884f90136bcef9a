// Under `--on-divergence continue`: one report for each distinct difference, which is kept up to
// date with its count and its samples. See variants/protocol/differences.h.
#include <algorithm>

#include "mvx/base/file.h"
#include "mvx/divergence/coverage.h"
#include "mvx/divergence/divergences.h"
#include "mvx/report/report_json.h"
#include "mvx/report/rule_suggestion.h"

namespace mvx {
namespace {

using protocol::SamplePlace;

// A report is written again at once for a new sample, but only this often for its count.
constexpr auto kRecountPeriod = std::chrono::seconds(1);
// Beyond this, only the immediate surroundings of a sample are kept, which a rule for a whole
// stretch may not match.
constexpr std::size_t kMostEpisodeBytes = std::size_t{64} << 20;

std::optional<protocol::Hunk> hunk_in(std::string_view bytes, const SamplePlace& place) {
  const auto fits = [&](const SamplePlace::Side& side) {
    return place.history <= side.start && side.start <= side.end && side.end <= side.size;
  };
  if (bytes.empty() || bytes.size() != std::size_t{place.leader.size} + place.follower.size ||
      !fits(place.leader) || !fits(place.follower))
    return std::nullopt;
  return protocol::Hunk{{bytes.substr(0, place.leader.size), place.leader.start, place.leader.end},
                        {bytes.substr(place.leader.size), place.follower.start, place.follower.end},
                        place.history};
}

class Differences : public Feature {
 public:
  Differences(Supervisor& supervisor, Divergences& divergences)
      : Feature(supervisor), divergences_(divergences) {
    on(protocol::Topic::kDifference, From::kFollower,
       std::bind_front(&Differences::add_sample, this));
  }

 private:
  struct Difference {
    Finding finding;
    std::vector<Occurrence> occurrences{};
    bool is_covered = false;
    // Of its report. The path is empty until that is saved.
    std::filesystem::path path{};
    std::string signature{};
    Json report{};
    bool has_new_sample = false;
    bool is_being_written = false;
  };
  using Place = std::pair<unsigned, std::uint32_t>;  // A variant's id, and a slot of its table.

  protocol::DifferenceSlot& slot_at(Place place) const {
    return arena_.header(place.first).differences.slots[place.second];
  }

  // Returns the sample, if the message has one.
  std::optional<suggest::Sample> read_episode(const Received& received, Occurrence& occurrence) {
    const SamplePlace& place = received.message.sample;
    std::string bytes(2 * std::size_t{SamplePlace::kMostBytes}, '\0');
    bytes.resize(std::max(pread(received.first(), bytes.data(), bytes.size(), 0), 0L));
    std::optional<protocol::Hunk> hunk = hunk_in(bytes, place);
    if (!hunk) return std::nullopt;
    const bool swapped = occurrence.divergence.roles_swapped;
    if (swapped) std::swap(hunk->leader, hunk->follower);
    auto sample = suggest::Sample::of(*hunk, swapped ? -place.growth : place.growth);
    episode_bytes_ += bytes.size();
    occurrence.episode =
        episode_bytes_ > kMostEpisodeBytes
            ? suggest::Episode::of(sample)
            : suggest::Episode{std::string(hunk->leader.all), std::string(hunk->follower.all),
                               hunk->leader.start, hunk->leader.end};
    return sample;
  }

  void add_sample(Received& received) {
    const protocol::Message& message = received.message;
    const Place place{message.variant, message.index};
    if (message.index >= protocol::kMaxDifferences) return;
    Occurrence occurrence{as_for_rules(message.divergence), {}};
    const std::optional<suggest::Sample> sample = read_episode(received, occurrence);

    const bool is_new = !differences_.contains(place);
    if (is_new) {
      received.attached.resize(2);
      differences_[place].finding =
          divergences_.finding_in(received, std::move(received.attached[1]));
    }
    Difference& difference = differences_[place];
    Finding& finding = difference.finding;
    // The follower may not have known the latest rules yet.
    const bool is_covered = message.sample.rules_generation != arena_.run().rules.generation &&
                            occurrence.is_covered_by(supervisor_.rules.rules);
    if (std::exchange(difference.is_covered, (is_new || difference.is_covered) && is_covered) &&
        !is_covered)
      difference.occurrences.clear();
    if (difference.occurrences.size() < 2 * protocol::kMaxSamples)
      difference.occurrences.push_back(std::move(occurrence));
    if (sample && finding.samples.size() == 2 * protocol::kMaxSamples) finding.samples.pop_back();
    if (sample) finding.samples.push_back(*sample);
    difference.has_new_sample |= !is_new && sample;
    if (!is_new) return;

    finding.key = slot_at(place).key;
    divergences_.report(finding, [this, place](const Reporter::Draft& draft, const auto& path) {
      const auto saved = differences_.find(place);
      if (saved == differences_.end() || path.empty()) return;
      saved->second.path = std::filesystem::absolute(path);
      saved->second.signature = draft.signature;
      saved->second.report = Json::parse(draft.json);
    });
    finding.follower_evidence = finding.leader_evidence = nullptr;
  }

  bool is_out_of_date(Place place, const Difference& difference, bool minds_count) const {
    return !difference.path.empty() &&
           (difference.has_new_sample ||
            (minds_count && difference.finding.count != slot_at(place).count));
  }

  void after_events() override {
    const bool recounts = processes_.empty() || Clock::now() - recounted_at_ >= kRecountPeriod;
    if (recounts) recounted_at_ = Clock::now();
    for (auto& [place, difference] : differences_) {
      if (difference.is_being_written || !is_out_of_date(place, difference, recounts)) continue;
      difference.finding.count = slot_at(place).count;
      difference.has_new_sample = false;
      difference.is_being_written = true;
      add_occurrences(difference.report, difference.finding);
      // If this fails, the earlier report stays.
      divergences_.reporter().write(difference.path, to_text(difference.report),
                                    [this, at = place](int) {
                                      if (differences_.contains(at))
                                        differences_[at].is_being_written = false;
                                    });
    }
  }

  bool is_busy() const override {
    return std::ranges::any_of(differences_, [this](const auto& entry) {
      return is_out_of_date(entry.first, entry.second, true);
    });
  }

  void on_new_rules() override {
    for (auto& [place, difference] : differences_) {
      difference.is_covered = std::ranges::all_of(
          difference.occurrences,
          [this](const Occurrence& it) { return it.is_covered_by(supervisor_.rules.rules); });
      slot_at(place).sample_count = 0;
    }
  }

  std::size_t count_uncovered(std::optional<unsigned> id = {}) const {
    return std::ranges::count_if(differences_, [id](const auto& entry) {
      return !entry.second.is_covered && entry.first.first == id.value_or(entry.first.first);
    });
  }

  std::string objection_to(unsigned id) const override {
    const std::size_t count = count_uncovered(id);
    if (count == 0) return {};
    return fmt::format("variant {} has {} that no rule covers; see mvx rules --suggest",
                       supervisor_.variants[id].number,
                       count == 1 ? "a difference" : fmt::format("{} differences", count));
  }

  void on_id_reuse(unsigned id) override {
    has_forgotten_uncovered_ |= count_uncovered(id) != 0;
    std::erase_if(differences_, [&](const auto& entry) {
      forgotten_count_ += entry.first.first == id ? entry.second.finding.count : 0;
      return entry.first.first == id;
    });
  }

  void on_finish() override {
    if ((has_forgotten_uncovered_ || count_uncovered() != 0) &&
        options_.divergence_exit_code != 0 && !supervisor_.exit_status)
      supervisor_.exit_status = options_.divergence_exit_code;
  }

  void describe_run(Json& run) const override {
    std::uint64_t count = run["divergences"].get<std::uint64_t>() + forgotten_count_;
    for (const auto& [place, difference] : differences_) count += slot_at(place).count;
    run["divergences"] = count;
  }

  void describe_variant(unsigned id, Json& variant) const override {
    Json& list = variant["differences"] = Json::array();
    for (const auto& [place, difference] : differences_) {
      if (place.first != id) continue;
      list.push_back({{"signature", difference.signature},
                      {"kind", kind_of(difference.finding)},
                      {"message", describe_difference(difference.finding)},
                      {"count", slot_at(place).count.load()},
                      {"covered", difference.is_covered},
                      {"report", difference.path}});
    }
  }

  Divergences& divergences_;
  std::map<Place, Difference> differences_;
  std::size_t episode_bytes_ = 0;
  Clock::time_point recounted_at_ = Clock::now();
  // These are about variants whose ids have gone to others.
  std::uint64_t forgotten_count_ = 0;
  bool has_forgotten_uncovered_ = false;
};

}  // namespace

void add_differences(Supervisor& supervisor, Divergences& divergences) {
  if (supervisor.arena.settings().continues) supervisor.add<Differences>(divergences);
}

}  // namespace mvx
