#include "mvx/overlay/own_files.h"

#include <dirent.h>

#include <set>

#include "mvx/base/file.h"
#include "mvx/base/json.h"
#include "mvx/base/proc.h"
#include "mvx/base/text.h"
#include "mvx/overlay/overlay.h"

namespace mvx {
namespace {

namespace fs = std::filesystem;
using protocol::FileUse;

// Comparing a larger file would keep the program waiting.
constexpr std::size_t kLargestCompared = std::size_t{4} << 20;

// A descriptor gets its holder past the folders on the way. That is meant for the overlay's files,
// but from anything else a process with fewer privileges than mvx could go on to others.
bool may_reach(pid_t process, fs::path path) {
  const std::string own_ids = read_status(getpid())["Uid"];
  if (read_status(process)["Uid"] == own_ids) return true;
  for (; path != "/"; path = path.parent_path()) {
    const std::optional<struct stat> folder = status_of(path.parent_path());
    if (!folder || (folder->st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

Descriptor make_listing(const std::vector<fs::path>& names) {
  std::string entries;
  for (const fs::path& name : names) {
    dirent64 entry{.d_ino = 1, .d_off = 0, .d_reclen = 0, .d_type = DT_UNKNOWN, .d_name = {}};
    const std::size_t size =
        offsetof(dirent64, d_name) + name.native().copy(entry.d_name, NAME_MAX) + 1;
    entry.d_reclen = (size + alignof(dirent64) - 1) / alignof(dirent64) * alignof(dirent64);
    entries += bytes_of(entry).substr(0, entry.d_reclen);
  }
  return make_fixed_file("mvx-listing", entries);
}

protocol::Build::Words pack(std::span<const std::string> words) {
  protocol::Build::Words packed{};
  for (const std::string& word : words) {
    if (word.size() >= packed.text.size() - packed.size)
      throw Error("the follower's arguments or variables have more than {} bytes",
                  packed.text.size());
    packed.size += word.copy(&packed.text.at(packed.size), word.size()) + 1;
  }
  return packed;
}

class OwnFiles : public Feature {
 public:
  explicit OwnFiles(Supervisor& supervisor) : Feature(supervisor) {
    on(protocol::Topic::kFetchOwnFile, From::kVariant, std::bind_front(&OwnFiles::serve, this));
  }

 private:
  struct Trial {
    Overlay overlay;
    std::set<std::string> used{};             // By their usual paths.
    std::map<fs::path, bool> is_unchanged{};  // Likewise.
    bool was_dropped = false;
  };

  void before_launch(unsigned id, const Build& build) override {
    protocol::Build& shared = arena_.run().builds[id];
    trials_.erase(id);
    shared.has_own_program = build.has_own_program;
    shared.arguments =
        build.is_at_exec ? pack(std::span(build.command).subspan(1)) : protocol::Build::Words{};
    shared.variables = build.is_at_exec ? pack(build.variables) : protocol::Build::Words{};
    shared.has_own_files = !build.overlay.empty() || !build.replaced.empty();
    shared.overlay[build.overlay.native().copy(shared.overlay.data(), PATH_MAX - 1)] = '\0';
    if (!shared.has_own_files) return;
    const struct stat root = status_of("/").value_or(decltype(root){});
    shared.root = {root.st_dev, root.st_ino};
    shared.files = {};
    trials_.emplace(id, Trial{Overlay(build)}).first->second.overlay.fill(shared.files);
  }

  // All variants then read the machine's file as one, which lets them send it or pass it on.
  static bool is_unchanged(Trial& trial, const Overlay::Found& file) {
    const auto [known, is_new] = trial.is_unchanged.try_emplace(file.usual);
    if (is_new) {
      const std::optional<std::string> own = read_file(file.real, kLargestCompared);
      known->second = own && own->size() <= kLargestCompared &&
                      own == read_file(file.usual, kLargestCompared, O_NONBLOCK);
    }
    return known->second;
  }

  void serve(const Received& received) {
    const auto trial = trials_.find(received.variant());
    const auto use = static_cast<FileUse>(received.message.index);
    if (trial == trials_.end()) return;
    const std::optional<Overlay::Found> found = trial->second.overlay.find(received.text(), use);
    if (!found) return;
    const Descriptor file(open(found->real.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    const mode_t mode = status_of(file.get()).st_mode;
    if ((!found->is_own || S_ISDIR(mode)) && !may_reach(received.sender, found->real)) return;
    if (use == FileUse::kList)
      return received.reply({make_listing(trial->second.overlay.additions_to(found->usual)).get()});
    if (found->is_own && S_ISREG(mode)) {
      if (use >= FileUse::kRead) trial->second.used.insert(found->usual);
      if (use != FileUse::kRun && is_unchanged(trial->second, *found) &&
          is_same_file(status_of(received.text()), status_of(found->usual)))
        return;
    }
    if (file.valid()) received.reply({file.get()});
  }

  std::string objection_to(unsigned id) const override {
    const protocol::Descent& descent = arena_.run().descents[id];
    // A seeded copy has its files from the leader.
    if (!trials_.contains(id) || !trials_.at(id).used.empty() ||
        (descent.is_seeded && !supervisor_.variants[id].build.is_at_exec))
      return {};
    if (descent.switches_at_exec)
      return fmt::format("variant {} is still a copy, since the program has not executed itself",
                         supervisor_.variants[id].number);
    const Variant& variant = supervisor_.variants[id];
    return fmt::format("variant {} has used no file of {}, so it has tested nothing",
                       variant.number, quote(variant.build.name()));
  }

  void on_drop(unsigned id, const std::string& /*reason*/) override {
    if (trials_.contains(id)) trials_.at(id).was_dropped = true;
  }

  void on_finish() override {
    for (const auto& [id, trial] : trials_) {
      const std::string objection = objection_to(id);
      if (objection.empty() || supervisor_.failure) continue;
      // One that was ended early may not have come to its files.
      const Variant& variant = supervisor_.variants[id];
      if (!trial.was_dropped && !variant.end_state && !arena_.run().descents[id].is_seeded)
        throw Error(objection);
      say(objection);
    }
  }

  void describe_variant(unsigned id, Json& variant) const override {
    if (trials_.contains(id)) variant["files_used"] = trials_.at(id).used;
  }

  std::map<unsigned, Trial> trials_;  // By id.
};

}  // namespace

void add_own_files(Supervisor& supervisor) { supervisor.add<OwnFiles>(); }

}  // namespace mvx
