#include "mvx/triage/finding_folder.h"

#include <fmt/format.h>

#include "mvx/base/text.h"
#include "mvx/report/report_json.h"
#include "mvx/report/sanitizer_text.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestExtension = 12;
constexpr std::size_t kOutputInReport = 2048;
constexpr std::size_t kFramesInStep = 16;

const char* name_of(Layout layout) {
  constexpr std::array kNames = {"auto", "disjoint", "code", "same", "scattered"};
  return kNames.at(static_cast<std::size_t>(layout));
}

std::string command_to_paste(const Diagnosis& diagnosis, const Options& options,
                             const fs::path& input) {
  std::vector<std::string> words;
  if (diagnosis.suspect.bug == Bug::kHang) words = {"timeout", fmt::to_string(4 * options.timeout)};
  words.insert(words.end(), {fs::read_symlink("/proc/self/exe"), "run", "--failover", "off",
                             "--respawn", "off", "--layout", name_of(diagnosis.diversity.layout)});
  if (diagnosis.diversity.fills_heap) words.insert(words.end(), {"--heap-fill", "on"});
  // Those of --follower are split again.
  for (std::string word : options.run_words) {
    name_input(word, shell_word(input.native()));
    words.push_back(word);
  }
  words.emplace_back("--");
  bool is_named = false;
  for (std::string word : options.run.command) {
    is_named |= name_input(word, input);
    words.push_back(word);
  }
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::format("cd {} && {} <{}", shell_word(fs::current_path().native()),
                     fmt::join(words, " "), is_named ? "/dev/null" : shell_word(input.native()));
}

// That of a run would name the call that has only passed the bytes on, and give advice for a
// server.
std::string message_of(const Diagnosis& diagnosis) {
  const auto& [finding, analysis, bug, is_leaders] = diagnosis.suspect;
  const std::string place =
      diagnosis.origin.frame ? ", in " + place_of(*diagnosis.origin.frame) : "";
  if (crash_in_different_places(finding, analysis)) return describe_crashes(finding, analysis);
  if (!analysis.sanitizer_text.empty()) return escape(sanitizer_summary(analysis.sanitizer_text));
  return (diagnosis.suspect.is_divergence() ? "the variants differ: " : "the program ") +
         describe_difference(finding) + place;
}

Json report_of(Diagnosis& diagnosis, const Options& options, const fs::path& input,
               const fs::path& copy) {
  auto& [finding, analysis, bug, is_leaders] = diagnosis.suspect;
  finding.command = options.run.command;
  for (std::string& word : finding.command) name_input(word, copy);
  finding.folder = fs::current_path();
  analysis.signature = diagnosis.origin.signature;
  analysis.message = message_of(diagnosis);
  Json report = Json::parse(report_json(finding, analysis, time(nullptr)));
  // Each would have the user excuse the bug.
  for (const char* key : {"rule", "rule_is_harmless", "quirk"}) report.erase(key);
  report["bug"] = class_of(bug).name;
  report["severity"] = class_of(bug).severity;
  report["reason"] = class_of(bug).reason;
  if (diagnosis.origin.frame) report["culprit"] = frames_of({*diagnosis.origin.frame}).front();
  for (auto [action, backtrace] : diagnosis.origin.steps) {
    backtrace.resize(std::min(backtrace.size(), kFramesInStep));
    report["origin"].push_back({{"action", action}, {"backtrace", frames_of(backtrace)}});
  }
  // The program has read a copy that is gone.
  if (report.contains("input") &&
      fs::path(report["input"].value("source", "")).filename() == input.filename())
    report["input"]["source"] = copy;
  report["input_file"] = {{"path", input}, {"copy", copy.filename()}};
  report["reproduce"] = command_to_paste(diagnosis, options, copy);
  for (std::size_t i = 0; const char* stream : {"stdout", "stderr"}) {
    const std::string& text = diagnosis.output.at(i++);
    if (!text.empty())
      report[stream] = text.substr(text.size() - std::min(text.size(), kOutputInReport));
  }
  return report;
}

}  // namespace

std::string name_of_copy(const fs::path& input) {
  const std::string extension = input.extension();
  const bool is_plain = extension.size() <= kLongestExtension && shell_word(extension) == extension;
  return "original" + (is_plain ? extension : "");
}

void replace_file(const fs::path& path, std::string_view contents) {
  const fs::path partial = path.native() + ".part";
  const Descriptor file(
      open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file.valid() || !write_fully(file.get(), contents) ||
      rename(partial.c_str(), path.c_str()) != 0)
    throw_errno("cannot write " + quote(path.native()));
}

void write_finding(const fs::path& folder, const fs::path& input, Diagnosis& diagnosis,
                   const Options& options) {
  fs::remove_all(folder);
  // It holds the program's data, as a report does.
  check(mkdir(folder.c_str(), S_IRWXU), "cannot make " + quote(folder.native()));
  const std::string name = name_of_copy(input);
  fs::copy_file(input, folder / name);
  const fs::path copy =
      fs::absolute(options.output).lexically_normal() / diagnosis.origin.signature / name;
  replace_file(folder / kReportName, to_text(report_of(diagnosis, options, input, copy)));
  replace_file(folder / "stdout", diagnosis.output[0]);
  replace_file(folder / "stderr", diagnosis.output[1]);
}

}  // namespace mvx::triage
