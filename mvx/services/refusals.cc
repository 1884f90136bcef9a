// Tells the user which calls mvx itself has refused: in the summary, and if the program then fails.
#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>

#include "interpose/syscalls/table.h"
#include "mvx/base/json.h"
#include "mvx/services/services.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;

std::string name_of(std::uint32_t number, std::uint32_t selector) {
  if (number == protocol::Refusals::kOthers) return "others";
  const syscalls::Syscall& call = syscalls::find_syscall(number);
  if (call.name[0] == '\0') return fmt::format("syscall_{}", number);
  if (!call.description.has(syscalls::kMultiplexed)) return call.name;
  const std::string_view operation = syscalls::find_operation(number, selector).name;
  return operation.empty() ? fmt::format("{} {:#x}", call.name, selector)
                           : fmt::format("{} {}", call.name, operation);
}

// A program that has been told to end has not failed.
bool is_failure(int status) {
  constexpr int kCrashes[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
  return WIFSIGNALED(status) ? std::ranges::count(kCrashes, WTERMSIG(status)) != 0 : status != 0;
}

class Refusals : public Feature {
 public:
  using Feature::Feature;

 private:
  void describe_run(Json& run) const override {
    arena_.run().refusals.for_each(
        [&](std::uint32_t number, std::uint32_t selector, std::uint64_t count) {
          run["refused"][name_of(number, selector)] = count;
        });
  }

  void on_finish() override {
    constexpr std::size_t kMostNamed = 5;
    std::vector<std::string> names;
    arena_.run().refusals.for_each(
        [&](std::uint32_t number, std::uint32_t selector, std::uint64_t) {
          names.push_back(name_of(number, selector));
        });
    if (names.empty() || !is_failure(supervisor_.first_status().value_or(0))) return;
    // The last ones are the likeliest cause.
    const std::size_t shown = std::min(names.size(), kMostNamed);
    say("the program has failed, perhaps because mvx refused {}{}",
        fmt::join(std::span(names).last(shown), ", "),
        shown == names.size() ? "" : fmt::format(" and {} more", names.size() - shown));
  }
};

}  // namespace

void add_refusals(Supervisor& supervisor) { supervisor.add<Refusals>(); }

}  // namespace mvx
