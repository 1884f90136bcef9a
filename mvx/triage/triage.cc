#include "mvx/triage/triage.h"

#include <set>

#include "mvx/base/count.h"
#include "mvx/base/file.h"
#include "mvx/base/progress_bar.h"
#include "mvx/base/text.h"
#include "mvx/process/ending.h"
#include "mvx/report/report_hook.h"
#include "mvx/triage/finding_folder.h"
#include "mvx/triage/jobs.h"
#include "mvx/triage/pool.h"
#include "mvx/triage/results.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;

void require_programs(const RunOptions& run) {
  for (const Build& build : plan_builds(run)) {
    const std::string& name = build.command.front();
    if (eaccess(find_program(name).c_str(), X_OK) != 0) throw cannot_run(name, errno);
  }
}

// A sanitizer in the leader is to end the program as a crash does, and LeakSanitizer needs ptrace.
void set_sanitizer_options() {
  const std::pair<const char*, const char*> all[] = {{"ASAN_OPTIONS", "detect_leaks=0"},
                                                     {"MSAN_OPTIONS", "halt_on_error=1"},
                                                     {"TSAN_OPTIONS", "halt_on_error=1"},
                                                     {"UBSAN_OPTIONS", "halt_on_error=1"}};
  // mvx has a backtrace of its own, and a symbolizer would take most of the time.
  for (const auto& [name, option] : all) {
    const char* users = getenv(name);
    setenv(name,
           fmt::format("{}:abort_on_error=1:symbolize=0:{}", option, users != nullptr ? users : "")
               .c_str(),
           1);
  }
}

class Triage {
 public:
  Triage(const Options& options, const Session& session)
      : options_(options),
        session_(session),
        corpus_(read_corpus(options.corpus)),
        results_(options, corpus_) {}

  Ending run() {
    for (const Problem& problem : corpus_.problems) tell(problem);
    done_ = results_.count_done();
    if (done_ != 0)
      say("resuming: {} of {} are done", done_, count_of(corpus_.inputs.size(), "input"));
    const int signal = work();
    results_.write(signal == 0);
    print_findings();
    if (signal != 0) {
      say("interrupted; the same command goes on from here");
      return {128 + signal, signal};
    }
    hand_on_reports();
    if (!results_.findings().empty()) return {options_.run.divergence_exit_code};
    return {results_.count_problems() != 0 ? kFailureStatus : 0};
  }

 private:
  // Returns the signal that has interrupted it, or 0.
  int work() {
    const std::size_t size = std::clamp<std::size_t>(corpus_.inputs.size(), 1, options_.jobs);
    Pool pool(size, [this](unsigned number) -> Pool::Work {
      // The program's memory depends on the length of its input's path, so all have the same.
      const fs::path folder = fs::absolute(results_.scratch()) / fmt::format("{:04}", number);
      return std::bind_front(&Jobs::run,
                             std::make_shared<Jobs>(options_, corpus_, session_, folder));
    });
    if (const int signal = examine_inputs(pool)) return signal;
    if (!options_.minimizes) return 0;
    results_.write(false);
    return minimize_findings(pool);
  }

  void tell(const Problem& problem) {
    say("{} is left out: {}", quote(problem.path), problem.cause);
  }

  // Passes on what a worker has to say, and throws if it cannot go on.
  void heed(const Json& result, ProgressBar& bar) {
    for (const Json& note : result.at("notes")) {
      if (!notes_.insert(note).second) continue;
      bar.clear();
      say(note.get<std::string>());
    }
    if (!result.contains("error")) return;
    Error error(result["error"].get<std::string>());
    error.status = result["status"];
    throw Error(error);
  }

  int examine_inputs(Pool& pool) {
    ProgressBar bar("triaging");
    std::size_t next = 0;
    const auto next_job = [&] {
      while (next < corpus_.inputs.size() && results_.is_done(next)) ++next;
      return next < corpus_.inputs.size() ? Json{{"input", next++}} : Json();
    };
    return pool.run(next_job, [&](const Json& job, const Json& result) {
      heed(result, bar);
      const std::size_t input = job["input"];
      if (result.contains("problem")) {
        const Problem problem{corpus_.inputs[input].path, result["problem"]};
        bar.clear();
        tell(problem);
        results_.add_problem(problem);
      } else if (!result.contains("signature")) {
        results_.add_clean(input);
      } else if (results_.add_finding(input, result["signature"],
                                      result["folder"].get<std::string>())) {
        new_signatures_.insert(result["signature"]);
      }
      bar.show(++done_, corpus_.inputs.size());
    });
  }

  int minimize_findings(Pool& pool) {
    ProgressBar bar("minimizing");
    std::vector<const Results::Entry*> left = results_.findings();
    std::erase_if(left, [&](const Results::Entry* finding) {
      return status_of(results_.folder_of(*finding) / kMinimizedName).has_value();
    });
    std::size_t next = 0;
    std::size_t done = 0;
    return pool.run(
        [&] { return next < left.size() ? Json{{"minimize", left[next++]->signature}} : Json(); },
        [&](const Json& /*job*/, const Json& result) {
          heed(result, bar);
          bar.show(++done, left.size());
        });
  }

  void print_findings() const {
    const std::vector<const Results::Entry*> findings = results_.findings();
    if (!findings.empty()) fmt::print("SIGNATURE  SEVERITY  INPUTS  {:31} WHERE\n", "BUG");
    for (const Results::Entry* finding : findings) {
      const BugClass& bug = class_of(finding->bug);
      fmt::print("{:10} {:9} {:<7} {:31} {}\n", finding->signature, bug.severity, finding->count,
                 bug.name, finding->place);
    }
    std::string line = fmt::format("{}: {} clean, {}", count_of(results_.count_done(), "input"),
                                   results_.count_clean(), count_of(findings.size(), "finding"));
    if (results_.count_problems() != 0)
      line += fmt::format("; {} left out", results_.count_problems());
    if (corpus_.note_count != 0)
      line += fmt::format("; {} of the fuzzer's own skipped", count_of(corpus_.note_count, "file"));
    if (!findings.empty()) line += "; see mvx report " + shell_word(options_.output.native());
    fmt::print("{}\n", line);
    std::fflush(stdout);
  }

  // For --report-dir and --on-report.
  void hand_on_reports() const {
    if (options_.run.report_dir.empty() && options_.run.on_report.empty()) return;
    EventLoop loop;
    ReportHook hook(loop, options_.run.on_report);
    for (const Results::Entry* finding : results_.findings()) {
      const fs::path report = results_.folder_of(*finding) / kReportName;
      if (const fs::path& folder = options_.run.report_dir; !folder.empty()) {
        if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
        replace_file(folder / ("triage-" + finding->signature + ".json"),
                     read_file(report).value_or(""));
      }
      if (new_signatures_.contains(finding->signature)) hook.run(report);
      while (hook.is_running()) loop.run_once(std::chrono::seconds(1));
    }
  }

  const Options& options_;
  const Session& session_;
  const Corpus corpus_;
  Results results_;
  std::size_t done_ = 0;
  std::set<std::string> notes_;
  std::set<std::string> new_signatures_;
};

}  // namespace

int run_triage(const Options& options, const Session& session) {
  require_programs(options.run);
  if (is_built_with_sanitizer(find_program(options.run.command.front()))) set_sanitizer_options();
  // The scratch folder is gone by the time that a signal may end mvx.
  const Ending ending = Triage(options, session).run();
  return pass_on(ending);
}

}  // namespace mvx::triage
