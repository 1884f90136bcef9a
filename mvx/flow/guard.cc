#include "mvx/flow/guard.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <ranges>

#include "interpose/syscalls/table.h"
#include "mvx/base/error.h"
#include "mvx/base/text.h"
#include "mvx/report/finding.h"

namespace mvx::flow {
namespace {

using Mode = protocol::FlowSettings::Mode;

// Whether two events come with one wait or with two is a matter of timing. So what has come after a
// wait may also come straight after what has come before one.
void bridge_waits(Executable& executable) {
  const auto seen = executable.transitions;
  for (const auto& [before, call] : seen) {
    using namespace interpose::syscalls;
    if (!find_syscall(call).description.does(Action::kAwaitEvents)) continue;
    for (auto next = seen.lower_bound({call, 0}); next != seen.end() && next->first == call; ++next)
      executable.transitions.emplace(before, next->second);
  }
}

}  // namespace

Guard::Guard(std::filesystem::path path, protocol::FlowSettings settings)
    : path_(std::move(path)), settings_(settings) {
  // A file that cannot be extended is better found before the program has run than after.
  if (settings.mode == Mode::kLearn) {
    const std::filesystem::path folder = std::filesystem::absolute(path_).parent_path();
    check(eaccess(folder.c_str(), W_OK), "cannot write " + quote(path_.native()));
    std::error_code missing;
    if (std::filesystem::file_size(path_, missing) == 0 ||
        missing == std::errc::no_such_file_or_directory)
      return;
  }
  policy_ = read_policy(path_);
}

std::uint32_t Guard::number_of(const BuildId& build) {
  const auto number =
      static_cast<std::uint32_t>(std::ranges::find(builds_, build) - builds_.begin());
  if (number == builds_.size()) builds_.push_back(build);
  return number;
}

std::uint32_t Guard::identify(int file) {
  const auto [known, is_new] = files_.try_emplace(version_of(file));
  if (!is_new) return known->second;
  const BuildId build = build_of(file);
  paths_[build] = link_of(file);
  return known->second = number_of(build);
}

void Guard::require_cover(std::uint32_t executable) const {
  if (settings_.mode == Mode::kLearn) return;
  const auto refusal = [this](const std::string& path, bool has_other_build) {
    return Error("the policy {} is {} {}; extend it with mvx flow learn", quote(path_.native()),
                 has_other_build ? "for another build of"
                                 : "not for this program, or is for another build of it:",
                 quote(path));
  };
  const std::string& path = paths_.at(builds_.at(executable));
  if (!covers(executable))
    throw refusal(path, std::ranges::count(policy_.paths | std::views::values, path) != 0);
  if (!settings_.checks_sites) return;

  std::set<BuildId> libraries;
  for (const Site& site : policy_.executables.at(builds_[executable]).sites)
    libraries.insert(site.build);
  for (const auto& [build, library] : policy_.paths) {
    if (!libraries.contains(build) || build == builds_[executable]) continue;
    const Descriptor file = open_regular_file(library);
    if (file.valid() && !libraries.contains(build_of(file.get()))) throw refusal(library, true);
  }
}

int Guard::table_for(std::uint32_t executable) {
  if (executable >= builds_.size()) return -1;
  const auto [cached, is_new] = tables_.try_emplace(executable);
  if (!is_new) return cached->second.get();

  const auto table = std::make_unique<protocol::FlowTable>();
  std::vector<protocol::FlowSite> sites;
  if (covers(executable)) {
    const Executable& allowed = policy_.executables.at(builds_[executable]);
    for (const auto& [state, call] : allowed.transitions) table->transitions.at(state).set(call);
    for (const Site& site : allowed.sites)
      sites.push_back({site.call, number_of(site.build), site.offset});
  }
  std::ranges::sort(sites);
  table->site_count = sites.size();
  const int file =
      (cached->second = Descriptor(memfd_create("mvx-flow", MFD_CLOEXEC | MFD_ALLOW_SEALING)))
          .get();
  const bool is_written = write_fully(file, bytes_of(*table)) &&
                          write_fully(file, {reinterpret_cast<const char*>(sites.data()),
                                             std::span(sites).size_bytes()});
  if (!is_written) cached->second = {};
  fcntl(cached->second.get(), F_ADD_SEALS,
        F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  return cached->second.get();
}

std::string Guard::describe(const protocol::FlowStep& step) const {
  const auto path_of = [this](std::uint32_t build) {
    return quote(paths_.contains(builds_[build]) ? paths_.at(builds_[build]) : "");
  };
  if (!covers(step.executable)) return "the policy is not for " + path_of(step.executable);
  std::string text = "the policy does not allow " + call_name(step.site.call);
  if (step.is_new_order) {
    text += step.state == protocol::kProgramStart   ? " at the start"
            : step.state == protocol::kHandlerStart ? " at the start of a signal handler"
                                                    : " after " + call_name(step.state);
  }
  if (!step.is_new_site) return text;
  return text + (step.is_new_order ? ", nor from " : " from ") +
         (step.site.build == protocol::kGeneratedCode
              ? "generated code"
              : "the site " + path_of(step.site.build) + "+" + to_hex(step.site.offset));
}

std::optional<std::string> Guard::take(const protocol::FlowStep& step) {
  if (std::max(step.executable, step.site.build) >= builds_.size() ||
      step.state >= protocol::kCallCount || step.site.call > protocol::kOtherCall) {
    return std::nullopt;
  }
  Executable& news = news_.executables[builds_[step.executable]];
  const bool is_first_order =
      step.is_new_order && news.transitions.emplace(step.state, step.site.call).second;
  const bool is_first_site =
      step.is_new_site &&
      news.sites.insert({step.site.call, builds_[step.site.build], step.site.offset}).second;
  if (settings_.mode == Mode::kLearn) return std::nullopt;
  // A program without a policy is reported once, not for each of its calls.
  const bool is_first = covers(step.executable) ? is_first_order || is_first_site
                                                : step.state == protocol::kProgramStart;
  return is_first || settings_.mode == Mode::kStop ? std::optional(describe(step)) : std::nullopt;
}

void Guard::finish() const {
  if (settings_.mode != Mode::kLearn || news_.executables.empty()) return;
  Policy learned = news_;
  for (auto& [build, executable] : learned.executables) {
    if (const auto old = policy_.executables.find(build); old != policy_.executables.end())
      executable.transitions.insert(old->second.transitions.begin(), old->second.transitions.end());
    bridge_waits(executable);
    if (paths_.contains(build)) learned.paths[build] = paths_.at(build);
    for (const Site& site : executable.sites) {
      if (paths_.contains(site.build)) learned.paths[site.build] = paths_.at(site.build);
    }
  }
  extend_policy_file(path_, learned);
}

}  // namespace mvx::flow
