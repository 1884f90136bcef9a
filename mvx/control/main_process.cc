// A server's login sessions may outlive it for days, and must not keep its successor from having
// its name.
//
// The main process is at first the first one. If it ends of its own accord without having served,
// as a daemon's parent does, that passes to its last child, or else to the oldest process left. It
// also passes to a process that has taken over its listening socket, as in a binary upgrade.
#include <sys/wait.h>

#include "mvx/control/commands.h"

namespace mvx {
namespace {

bool has_socket(pid_t pid, std::uint64_t inode) {
  const std::string wanted = fmt::format("socket:[{}]", inode);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid), error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code closed;
    if (std::filesystem::read_symlink(entry->path(), closed) == wanted) return true;
  }
  return false;
}

class MainProcessWatch : public Feature {
 public:
  MainProcessWatch(Supervisor& supervisor, Commands& commands)
      : Feature(supervisor), commands_(commands) {
    on(protocol::Topic::kStarted, From::kLeader, [this](const Received& received) {
      if (received.message.from_parent && received.process_slot == slot_)
        last_child_ = received.message.slot;
    });
  }

 private:
  bool on_process_end(ProcessId process, std::optional<int> status) override {
    if (process.variant != supervisor_.leader() || process.slot != slot_) return false;
    const protocol::RingSlot& ended = arena_.ring(process.slot);
    const bool was_server = ended.has_served || (status && WIFSIGNALED(*status));
    std::vector<pid_t> heirs = processes_.pids(process.variant);
    std::ranges::stable_partition(
        heirs, [this](pid_t pid) { return processes_.find(pid)->slot == last_child_; });
    last_child_.reset();
    for (const pid_t pid : heirs) {
      if (was_server && (ended.listener == 0 || !has_socket(pid, ended.listener))) continue;
      slot_ = processes_.find(pid)->slot;
      return false;
    }
    end();
    return false;
  }

  // One that has been killed is not seen to end above, since a follower may yet take over from it.
  void after_events() override {
    if (slot_ && !processes_.has(supervisor_.leader(), *slot_)) end();
  }

  void end() try {
    slot_.reset();
    if (!processes_.pids(supervisor_.leader()).empty()) commands_.give_up_name();
  } catch (const Error& error) {
    say("cannot give up the run's name: {}", error.what());
  }

  void describe_run(Json& run) const override { run["main_process_ended"] = !slot_; }

  Commands& commands_;
  std::optional<std::uint32_t> slot_ = kFirstSlot;
  std::optional<std::uint32_t> last_child_;
};

}  // namespace

void add_main_process_watch(Supervisor& supervisor, Commands& commands) {
  supervisor.add<MainProcessWatch>(commands);
}

}  // namespace mvx
