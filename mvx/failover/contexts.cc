// Gives a follower that may come to lead the root folder and the namespaces of the leader's same
// thread. See variants/failover/context.h.
#include "mvx/base/file.h"
#include "mvx/failover/failover.h"

namespace mvx {
namespace {

class Contexts : public Feature {
 public:
  explicit Contexts(Supervisor& supervisor) : Feature(supervisor) {
    on(protocol::Topic::kFetchContext, From::kFollower, std::bind_front(&Contexts::serve, this));
  }

 private:
  // Empty unless the thread is in the process with that slot.
  std::string folder_of(unsigned variant, std::uint32_t thread, std::uint32_t process) const {
    const protocol::VariantSlot& slot = arena_.slot(variant, thread);
    const std::optional<ProcessId> found = processes_.find(slot.real_pid);
    if (!found || found->variant != variant || found->slot != process) return {};
    // A new process has yet to enter its tid.
    return fmt::format("/proc/{}/task/{}/", found->pid,
                       slot.real_tid > 0 ? slot.real_tid.load() : found->pid);
  }

  void serve(const Received& received) const {
    const std::uint32_t slot = received.message.slot;
    if (arena_.slot(received.variant(), slot).generation != arena_.ring(slot).generation ||
        (!supervisor_.is_replayed(received.variant()) &&
         !arena_.rings().belongs_to(received.process_slot, received.proof())))
      return;
    const std::string leaders = folder_of(supervisor_.leader(), slot, received.process_slot);
    const std::string own = folder_of(received.variant(), slot, received.process_slot);
    if (leaders.empty() || own.empty()) return;
    std::vector<Descriptor> files;
    for (const char* link : {"root", "cwd"})
      files.emplace_back(open((leaders + link).c_str(), O_PATH | O_CLOEXEC));
    for (const char* link : {"ns/mnt", "ns/net", "ns/ipc", "ns/uts", "ns/cgroup", "ns/user"}) {
      const std::optional<struct stat> owns = status_of(own + link);
      if (owns && !is_same_file(owns, status_of(leaders + link)))
        files.emplace_back(open((leaders + link).c_str(), O_RDONLY | O_CLOEXEC));
    }
    if (!std::ranges::all_of(files, &Descriptor::valid)) return;
    for (const Descriptor& file : files) received.reply({file.get()});
  }
};

}  // namespace

void add_contexts(Supervisor& supervisor) { supervisor.add<Contexts>(); }

}  // namespace mvx
