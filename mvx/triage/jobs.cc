#include "mvx/triage/jobs.h"

#include "mvx/base/file.h"
#include "mvx/triage/finding_folder.h"
#include "mvx/triage/minimizer.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes kTimeToMinimize{5};

}  // namespace

Jobs::Jobs(const Options& options, const Corpus& corpus, Session session, fs::path folder)
    : options_(options),
      corpus_(corpus),
      runner_(options, std::move(session), std::move(folder)),
      examiner_(options, corpus, runner_) {
  fs::create_directory(runner_.folder());
}

void Jobs::examine(const Input& input, Json& result) {
  std::optional<Diagnosis> diagnosis = examiner_.examine(input.path);
  if (!diagnosis) return;
  const fs::path folder = runner_.folder() / "finding";
  write_finding(folder, input.path, *diagnosis, options_);
  result["signature"] = diagnosis->origin.signature;
  result["folder"] = folder.native();
}

void Jobs::minimize_finding(const std::string& signature, Json& result) {
  const fs::path folder = options_.output / signature;
  const Json report = Json::parse(read_file(folder / kReportName).value_or(""));
  const std::string name = name_of_copy(report.at("input_file").at("copy").get<std::string>());
  const std::optional<std::string> original = read_file(folder / name);
  if (!original) throw_errno("cannot read " + quote((folder / name).native()));

  const fs::path candidate = runner_.folder() / name;
  const auto shows_bug = [&](const std::string& bytes) {
    replace_file(candidate, bytes);
    try {
      const std::optional<Diagnosis> diagnosis = examiner_.examine(candidate);
      return diagnosis && diagnosis->origin.signature == signature;
    } catch (const InputError&) {
      return false;
    }
  };
  const auto is_late = [end = Clock::now() + kTimeToMinimize] { return Clock::now() > end; };
  replace_file(folder / kMinimizedName, minimize(*original, shows_bug, is_late));
  if (is_late()) {
    result["notes"].push_back(fmt::format("the input of {} is as small as it has got in {} minutes",
                                          signature, kTimeToMinimize.count()));
  }
}

Json Jobs::run(const Json& job) {
  Json result = {{"notes", Json::array()}};
  try {
    job.contains("input") ? examine(corpus_.inputs.at(job["input"]), result)
                          : minimize_finding(job.at("minimize"), result);
  } catch (const InputError& error) {
    result["problem"] = error.what();
  } catch (const Error& error) {
    result.update({{"error", error.what()}, {"status", error.status}});
  } catch (const std::exception& error) {
    result.update({{"error", error.what()}, {"status", kFailureStatus}});
  }
  for (const std::string& note : examiner_.take_notes()) result["notes"].push_back(note);
  return result;
}

}  // namespace mvx::triage
