// Adds copies of the running leader to a run, one at a time.
#pragma once

#include <optional>
#include <random>

#include "mvx/seeding/seed_service.h"
#include "mvx/seeding/snapshots.h"

namespace mvx {

class Seeder : public Feature {
 public:
  struct Order {
    std::optional<unsigned> number{};  // Of the variant that it replaces.
    unsigned restarts = 0;
    bool is_standby = false;  // It gets the leader's own addresses, so that it may come to lead.
    bool follows_rules = false;
    std::optional<Build> build_at_exec{};
  };

  explicit Seeder(Supervisor& supervisor);

  Snapshots& snapshots() const { return snapshots_; }
  // The id of the variant that is being seeded.
  std::optional<unsigned> busy_with() const;
  // Returns the new variant's id. It runs the event loop itself, and throws if it gets no snapshot.
  unsigned add_copy(const Order& order);

  protocol::RareForms pointer_forms() const { return pointer_forms_; }
  // Whether some of its pointers are guesses.
  bool is_moved(unsigned id) const { return moved_.contains(id); }
  // Why it has been given up before it could follow, or nothing.
  std::string failure_of(unsigned id) const {
    return failures_.contains(id) ? failures_.at(id) : "";
  }

 private:
  unsigned choose_id(const Order& order) const;
  void choose_window(unsigned id, bool is_standby);
  void restore_windows();
  void prepare_for_other_builds() const;
  void attach(unsigned id, Snapshot& snapshot) const;
  void on_missed_pointer(const Received& received);

  void check_followers(Duration elapsed, std::uint32_t evicted) override;
  void on_drop(unsigned id, const std::string& reason) override;
  void on_end(unsigned id) override;
  void on_id_reuse(unsigned id) override;
  void before_promotion() override;
  std::string objection_to(unsigned id) const override;
  void describe_variant(unsigned id, nlohmann::ordered_json& variant) const override;

  Snapshots& snapshots_;
  SeedService& service_;
  const std::array<std::uint64_t, protocol::kMaxVariants> all_windows_;
  std::mt19937 random_{std::random_device()()};
  protocol::RareForms pointer_forms_ = protocol::kUsualForms;
  Clock::time_point began_;
  std::set<unsigned> moved_;
  std::map<unsigned, std::string> failures_;
};

}  // namespace mvx
