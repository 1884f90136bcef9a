#include "mvx/triage/runner.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "mvx/base/file.h"
#include "mvx/base/text.h"
#include "mvx/process/launcher.h"
#include "mvx/triage/observer.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kMostOutput = std::size_t{64} << 10;
// Watching by page protection can slow a program down a thousandfold.
constexpr Duration kLeastTimeToWatch = 10s;

Duration in_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

Descriptor make_memory_file() {
  return Descriptor(check(memfd_create("mvx-triage", MFD_CLOEXEC), "cannot make a file in memory"));
}

// It keeps the end of what comes, which is nearest to a crash.
struct Capture {
  Capture() {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
    fcntl(reader.get(), F_SETFL, O_NONBLOCK);
  }

  void read_some() {
    std::array<char, kMostOutput> piece;
    const ssize_t size = read(reader.get(), piece.data(), piece.size());
    if (size == 0) reader = {};
    if (size > 0) text.append(piece.data(), size);
    text.erase(0, text.size() - std::min(text.size(), kMostOutput));
  }

  Descriptor reader;
  Descriptor writer;
  std::string text;
};

// Reads the program's output until the child has ended. Returns false if that has to be killed.
bool await_child(pid_t child, std::array<Capture, 2>& captures, Duration limit) {
  const Descriptor pidfd = open_pidfd(child);
  const Clock::time_point deadline = Clock::now() + limit;
  bool has_ended = false;
  while (!has_ended && Clock::now() < deadline) {
    std::array<pollfd, 3> events{{{captures[0].reader.get(), POLLIN, 0},
                                  {captures[1].reader.get(), POLLIN, 0},
                                  {pidfd.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), std::milli::den);
    for (std::size_t i = 0; i < captures.size(); ++i) {
      if (events.at(i).revents != 0) captures.at(i).read_some();
    }
    has_ended = events.back().revents != 0;
  }
  if (!has_ended) kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  for (Capture& capture : captures) capture.read_some();
  return has_ended;
}

// The program is not to reach the user's terminal or the other runs, nor to leave core files.
void isolate_child(const fs::path& standard_input, const std::array<Capture, 2>& captures) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid();
  rlimit core = limit_on(RLIMIT_CORE);
  core.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &core);
  const Descriptor input(check(open(standard_input.c_str(), O_RDONLY | O_CLOEXEC),
                               "cannot open " + quote(standard_input.native())));
  dup2(input.get(), STDIN_FILENO);
  dup2(captures[0].writer.get(), STDOUT_FILENO);
  dup2(captures[1].writer.get(), STDERR_FILENO);
}

}  // namespace

Runner::Runner(const Options& options, Session session, fs::path folder)
    : options_(options), session_(std::move(session)), folder_(std::move(folder)) {
  monitor_image();  // The runs then share it.
}

Observation Runner::supervise(const RunOptions& run, const fs::path& standard_input,
                              Duration deadline) const {
  const Descriptor log = make_memory_file();
  const Descriptor notes = make_memory_file();
  std::array<Capture, 2> captures;
  const pid_t child = check(fork(), "cannot start a process");
  if (child == 0) {
    const auto fail = [&](const char* reason, int status) {
      write_sighting(
          log.get(),
          {Sighting::Kind::kFailure, {.reason = reason}, static_cast<std::uint64_t>(status)});
    };
    try {
      isolate_child(standard_input, captures);
      session_(run, [&](Supervisor& supervisor, Divergences& divergences) {
        add_observer(supervisor, divergences, log.get(), notes.get());
        if (run.replay.empty()) add_time_limit(supervisor, log.get(), in_seconds(options_.timeout));
      });
    } catch (const Error& error) {
      fail(error.what(), error.status);
    } catch (const std::exception& error) {
      fail(error.what(), kFailureStatus);
    }
    _exit(0);
  }
  for (Capture& capture : captures) capture.writer = {};
  if (!await_child(child, captures, deadline)) throw InputError("its run could not be ended");
  return {.sightings = read_sightings(log.get()),
          .output = {std::move(captures[0].text), std::move(captures[1].text)},
          .notes = read_file(proc_path_of(notes.get()), kMostOutput).value_or("")};
}

fs::path Runner::copy_input(const fs::path& input) const {
  const Descriptor original = open_regular_file(input);
  if (!original.valid()) throw InputError("cannot read it: " + describe_errno(errno));
  // The program may have left files beside the last input.
  const fs::path folder = folder_ / "input";
  if (!fs::create_directory(folder)) {
    for (const fs::path& left : fs::directory_iterator(folder)) fs::remove_all(left);
  }
  fs::path path = folder / input.filename();
  const Descriptor copy(check(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRWXU),
                              "cannot make " + quote(path.native())));
  ssize_t size = 1;
  while (size > 0) size = sendfile(copy.get(), original.get(), nullptr, INT32_MAX);
  if (size < 0) throw InputError("cannot copy it: " + describe_errno(errno));
  return path;
}

Observation Runner::run(const fs::path& input, Diversity diversity, bool records) {
  const fs::path copy = copy_input(input);
  RunOptions run = options_.run;
  run.file_cache = &file_cache_;
  run.layout = diversity.layout;
  run.fills_heap = diversity.fills_heap;
  bool is_named = false;
  for (std::string& word : run.command) is_named |= name_input(word, copy);
  for (OtherBuild& build : run.other_builds) {
    // wordexp() splits these into words, and knows only plain quotation marks.
    if (name_input(build.text, "\"$MVX_INPUT\"")) setenv("MVX_INPUT", copy.c_str(), 1);
  }
  if (records) {
    recorded_ = run;
    fs::remove(run.record = recording());
  }
  // The run's own limit goes by the leader's share of the machine, so this one is far longer.
  const Duration deadline =
      60s + in_seconds(4 * run.stall_timeout + 16 * options_.jobs * options_.timeout);
  Observation observation = supervise(run, is_named ? "/dev/null" : copy, deadline);

  const std::vector<Sighting>& all = observation.sightings;
  const auto end = std::ranges::find(all, Sighting::Kind::kEnd, &Sighting::kind);
  const auto failure = std::ranges::find(all, Sighting::Kind::kFailure, &Sighting::kind);
  if (failure != all.end() && (end == all.end() || !end->has_started)) {
    Error error(failure->finding.reason);
    error.status = static_cast<int>(failure->value);
    throw Error(error);
  }
  if (end == all.end()) throw InputError("the coordinator of its run was killed");
  observation.status = static_cast<int>(end->value);
  observation.has_code_layout = end->has_code_layout;
  return observation;
}

std::optional<Sighting> Runner::watch(unsigned variant,
                                      const protocol::Watchpoint& watchpoint) const {
  // The replay has the same variants, so that each gets its window again.
  RunOptions replay = recorded_;
  replay.replay = recording();
  replay.watchpoint = watchpoint;
  if (variant == 0) {
    replay.variants = 2;
    replay.other_builds.clear();
    replay.rules.clear();
    replay.layout = Layout::kSame;
    replay.fills_heap = false;
  }
  replay.plugins.clear();
  try {
    const Duration deadline = std::max(kLeastTimeToWatch, in_seconds(4 * options_.timeout));
    for (Sighting& sighting : supervise(replay, "/dev/null", deadline).sightings) {
      if (sighting.kind == Sighting::Kind::kWatchpoint) return std::move(sighting);
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace mvx::triage
