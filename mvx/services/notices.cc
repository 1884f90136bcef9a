// Passes on what monitors have to tell the user: as a line on stderr, or in the summary.
#include <fmt/core.h>

#include "mvx/base/file.h"
#include "mvx/base/json.h"
#include "mvx/base/resources.h"
#include "mvx/base/text.h"
#include "mvx/quirks/quirk.h"
#include "mvx/services/services.h"

namespace mvx {
namespace {

using protocol::Notice;
using protocol::Topic;

// A program can cause any number of notices, so only this many of each sort are kept.
constexpr std::size_t kMaxNotices = 100;

class Notices : public Feature {
 public:
  explicit Notices(Supervisor& supervisor) : Feature(supervisor) {
    on(Topic::kNotice, From::kLeader, std::bind_front(&Notices::on_notice, this));
    on(Topic::kFailure, From::kLeader, std::bind_front(&Notices::on_failure, this));
    on(Topic::kNotice, From::kFollower, [this](Received& received) {
      if (received.message.notice != Notice::kUnconfined) return;
      followers_[received.variant()].is_unconfined = true;
      on_notice(received);
    });
    on(Topic::kWarning, From::kFollower, [this](Received& received) {
      std::set<std::string>& warnings = followers_[received.variant()].warnings;
      if (warnings.size() < kMaxNotices)
        warnings.insert(
            fmt::format("it would have written {} differently", quote(received.text())));
    });
  }

 private:
  struct Follower {
    std::set<std::string> warnings;
    bool is_unconfined = false;  // Its seccomp filter could not be installed.
  };

  void say_once(const std::string& line) {
    if (said_.size() < kMaxNotices && said_.insert(line).second) say(line);
  }

  void on_notice(const Received& received) {
    const Notice notice = received.message.notice;
    const std::string path =
        received.attached.empty() ? received.text() : link_of(received.first());
    if (notice == Notice::kFixedAddress) {
      if (not_diversified_.size() < kMaxNotices) not_diversified_.insert(path);
    } else if (notice == Notice::kCommonAddresses) {
      for (const Quirk& quirk : quirks_with(options_.quirks, Mechanism::kCommonAddresses)) {
        not_diversified_.insert(
            fmt::format("with {}: threads' stacks and storage, and the first 2 MiB of each arena",
                        quirk.program));
      }
    } else if (notice == Notice::kIsolationLapsed) {
      has_lapsed_ = true;
      say_once("a process goes on without isolation, since " + printable(received.text()));
    } else if (notice != Notice::kNone && notice != Notice::kNotDumpable) {
      say_once(path.empty() ? std::string(explain(notice))
               : notice == Notice::kFileCapabilities
                   ? fmt::format("{} {}", quote(path), explain(notice))
                   : cannot_run(path, 0, notice).what());
    }
  }

  // Only the program's first process takes the run with it. A server can do without a worker.
  void on_failure(const Received& received) {
    const std::string line = blame_limits(printable(received.text()));
    if (received.sender == supervisor_.variants[received.variant()].first_pid) {
      supervisor_.failure = Error(line);
      return supervisor_.end_all_variants();
    }
    supervisor_.exit_status = kFailureStatus;
    say_once(line);
  }

  // When the arena has no slot left, the program sees only EAGAIN. Nobody would guess this cause.
  void after_events() override {
    const std::uint32_t room = arena_.geometry().slot_count;
    if (room == protocol::kMaxSlots || arena_.slots_used() < room || arena_.settings().is_replay)
      return;
    say_once(fmt::format(
        "the limit on file size (ulimit -H -f) lets the program have {} {} at a time, in all "
        "processes",
        room, room == 1 ? "thread" : "threads"));
  }

  void on_id_reuse(unsigned id) override { followers_.erase(id); }

  void describe_run(Json& run) const override {
    run["not_diversified"] = not_diversified_;
    if (has_lapsed_) run["isolated"] = false;
  }

  void describe_variant(unsigned id, Json& variant) const override {
    if (!followers_.contains(id)) return;
    variant["warnings"] = followers_.at(id).warnings;
    if (followers_.at(id).is_unconfined) variant["confined"] = false;
  }

  bool has_lapsed_ = false;
  std::set<std::string> said_;
  std::set<std::string> not_diversified_;  // What has the same addresses in all variants.
  std::map<unsigned, Follower> followers_;
};

}  // namespace

void add_notices(Supervisor& supervisor) { supervisor.add<Notices>(); }

}  // namespace mvx
