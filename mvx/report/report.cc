#include "mvx/report/report.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "mvx/base/error.h"
#include "mvx/base/utc.h"
#include "mvx/report/analysis.h"
#include "mvx/report/quirk_suggestion.h"
#include "mvx/report/report_json.h"
#include "mvx/report/rule_suggestion.h"

namespace mvx {
namespace {

namespace fs = std::filesystem;

// Its lines have no prefix, so that they can be pasted.
std::string offer(const std::string& entry, const char* verdict, const char* option) {
  return entry.empty()
             ? ""
             : fmt::format("\nmvx: if that is {}, add this to the file for {}:\n{}", verdict,
                           option, entry.substr(0, entry.find_last_not_of('\n') + 1));
}

fs::path default_folder() {
  const char* state = getenv("XDG_STATE_HOME");
  if (state != nullptr && state[0] == '/') return fs::path(state) / "mvx";
  const char* home = getenv("HOME");
  if (home == nullptr || home[0] == '\0')
    throw Error("neither XDG_STATE_HOME nor HOME is set; use --report-dir");
  return fs::path(home) / ".local/state/mvx";
}

// Reports hold the program's data, so whatever is made is for its owner only.
void make_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& name : folder) {
    partial /= name;
    if (mkdir(partial.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      throw_errno("cannot make " + quote(partial.native()));
  }
}

// A bug that strikes again and again must neither fill the disk nor crowd out a new one.
void check_room(const fs::path& folder, std::size_t most, const std::string& ending) {
  std::size_t count = 0;
  bool is_known = false;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string& name = entry->path().native();
    count += name.ends_with(".json") ? 1 : 0;
    is_known = is_known || name.ends_with(ending);
  }
  if (count < (is_known ? most : 2 * most)) return;
  throw Error("not saved, since {} already holds {}{}{}", quote(folder.native()), count,
              (count == 1 ? " report" : " reports"), (is_known ? " and has this signature" : ""));
}

}  // namespace

void Reporter::report(const Finding& finding, OnSaved on_saved) {
  const Worker::Job job = [this, finding, on_saved = std::move(on_saved),
                           now = time(nullptr)]() -> EventLoop::Callback {
    try {
      const Analysis analysis = analyse(finding);
      Draft draft{
          .stem = utc_text(now, "%Y%m%dT%H%M%SZ-") + std::to_string(getpid()) + "-" +
                  std::to_string(finding.variant),
          .signature = analysis.signature,
          .message = analysis.message,
          .offer = offer(finding.key ? "" : suggest_rule(finding).text, "expected", "--rules") +
                   offer(suggest_quirk(finding, analysis), "harmless", "--quirks"),
          .json = report_json(finding, analysis, now),
          .save_window = finding.save_window};
      const auto bug =
          finding.key ? std::nullopt : std::optional(Bug{finding.variant, draft.signature});
      return [this, on_saved, bug, draft = std::move(draft)] { save(draft, bug, on_saved); };
    } catch (const std::bad_alloc&) {
      return [on_saved, variant = finding.variant] {
        on_saved({}, {});
        say("variant {} diverged; no report: out of memory", variant);
      };
    }
  };
  try {
    worker_.submit(job);
  } catch (const Error&) {
    // There is no thread to be had, so the run waits for the report.
    job()();
  }
}

// Whoever watches the folder sees whole reports only, even if mvx is killed.
void Reporter::write(const fs::path& path, std::string text, EventLoop::Completion done) {
  const fs::path partial = path.native() + ".part";
  Descriptor file(
      open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file.valid()) return done(errno);
  loop_.write_file(std::move(file), std::move(text), [=, done = std::move(done)](int error) {
    if (error == 0 && rename(partial.c_str(), path.c_str()) != 0) error = errno;
    if (error != 0) unlink(partial.c_str());
    done(error);
  });
}

// If this fails, the earlier count stays.
void Reporter::write_again(Repeatable& report) {
  if (report.is_being_written || !std::exchange(report.is_out_of_date, false)) return;
  report.is_being_written = true;
  write(report.path, to_text(report.json), [this, &report](int /*error*/) {
    report.is_being_written = false;
    write_again(report);
  });
}

void Reporter::count_repeat(Repeatable& report, const Draft& draft, const OnSaved& on_saved) {
  const std::uint64_t count = report.json.at("count").get<std::uint64_t>() + 1;
  report.json["count"] = count;
  report.json["last_time"] = utc_text(time(nullptr), "%FT%TZ");
  report.is_out_of_date = true;
  write_again(report);
  say("{}; report in {}, which counts {} times now", draft.message, quote(report.path.native()),
      count);
  on_saved(draft, report.path);
}

// The window is there before the report that names it.
void Reporter::save_window(Draft draft, const fs::path& path,
                           const std::function<void(const Draft&)>& then) {
  if (!draft.save_window) return then(draft);
  worker_.submit([draft, window = fs::absolute(path).replace_extension(".mvx"),
                  then]() mutable -> EventLoop::Callback {
    try {
      std::exchange(draft.save_window, {})(window);
      Json report = Json::parse(draft.json);
      report["recording"] = window;
      draft.json = to_text(report);
    } catch (const Error& error) {
      draft.message += fmt::format("; no recording is kept with it: {}", error.what());
    }
    return [draft, then] { then(draft); };
  });
}

void Reporter::write_first(const Draft& draft, const fs::path& path, const std::optional<Bug>& bug,
                           const OnSaved& on_saved) {
  if (bug) {
    // Repeats may have been counted meanwhile.
    Json& counted = repeatable_.at(*bug).json;
    Json whole = Json::parse(draft.json);
    whole.update(counted);
    counted = std::move(whole);
  }
  write(path, draft.json, [=, this](int error) {
    const std::string name = quote(path.native());
    if (error != 0) {
      if (bug) repeatable_.erase(*bug);
      say("{}; no report: cannot write {}: {}", draft.message, name, describe_errno(error));
      return on_saved(draft, {});
    }
    say(draft.message + "; report in " + name + draft.offer);
    on_saved(draft, path);
    hook_.run(path.native());
    if (!bug) return;
    repeatable_.at(*bug).is_being_written = false;
    write_again(repeatable_.at(*bug));
  });
}

void Reporter::save(const Draft& draft, const std::optional<Bug>& bug, const OnSaved& on_saved) {
  if (bug && repeatable_.contains(*bug)) return count_repeat(repeatable_.at(*bug), draft, on_saved);
  try {
    const fs::path folder = options_.report_dir.empty() ? default_folder() : options_.report_dir;
    make_private_folders(folder);
    const std::string ending = "-" + draft.signature + ".json";
    check_room(folder, options_.max_reports, ending);
    const fs::path path = folder / (draft.stem + ending);
    if (bug) repeatable_[*bug] = {path, {{"count", 1}}};
    save_window(draft, path,
                [=, this](const Draft& whole) { write_first(whole, path, bug, on_saved); });
  } catch (const Error& error) {
    if (bug) repeatable_.erase(*bug);
    say(draft.message + "; no report: " + error.what());
    on_saved(draft, {});
  }
}

}  // namespace mvx
