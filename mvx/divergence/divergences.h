// What happens when a follower differs from the leader: it is ended, and a report is written.
#pragma once

#include "mvx/report/report.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class Divergences : public Feature {
 public:
  explicit Divergences(Supervisor& supervisor);

  // Ends the follower, or with `--on-divergence stop` the whole run, and reports why.
  void diverge(VariantState state, Finding finding);
  // The same for a finding that mvx has made itself, and that is not about two calls.
  void diverge(unsigned id, VariantState state, protocol::DivergenceKind kind, std::string reason);
  // Reports a finding without ending anything. It is counted here unless it has a key.
  void report(Finding finding, const Reporter::OnSaved& on_saved = {});
  Finding finding_in(Received& received, Descriptor evidence);
  Reporter& reporter() { return reporter_; }
  unsigned count() const { return count_; }

  // If set, this may add to each finding about the thread in `slot`.
  std::function<void(Finding&, std::uint32_t slot)> add_evidence;
  // If set, this gets each finding, and no report is written.
  std::function<void(const Finding&)> divert;
  // If set, this gives each report its Finding::save_window.
  std::function<decltype(Finding::save_window)()> cut_window;
  // If set, this is offered each follower that has got past a crash of the leader's thread in
  // `slot`. It returns true to deal with that itself.
  std::function<bool(const Finding&, std::uint32_t slot)> on_survivor;

 private:
  void on_divergence(Received& received);

  bool on_process_end(ProcessId process, std::optional<int> status) override;
  void on_id_reuse(unsigned id) override { stall_evidence_.erase(id); }
  bool is_busy() const override { return reporter_.is_busy(); }
  void on_finish() override;
  void describe_run(nlohmann::ordered_json& run) const override;

  Reporter reporter_;
  unsigned count_ = 0;
  Json last_;  // What the status says about the latest.
  // By slot, the registers and stack of a leader's thread that waits for the followers to agree.
  std::map<std::uint32_t, std::shared_ptr<const Descriptor>> leader_evidence_;
  // By follower, the same from the last of its threads that has made no call for a long time.
  std::map<unsigned, Received> stall_evidence_;
};

// Adds the feature that collects differences under `--on-divergence continue`.
void add_differences(Supervisor& supervisor, Divergences& divergences);

// Adds the feature that drops followers which hold the leader up.
void add_stall_checks(Supervisor& supervisor, Divergences& divergences);

}  // namespace mvx
