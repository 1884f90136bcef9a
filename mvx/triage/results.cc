#include "mvx/triage/results.h"

#include <sys/file.h>

#include <fstream>

#include "mvx/base/file.h"
#include "mvx/base/system.h"
#include "mvx/base/text.h"
#include "mvx/options/builds.h"
#include "mvx/triage/finding_folder.h"
#include "variants/protocol/hash.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;

constexpr int kFormat = 1;
constexpr const char* kListName = "triage.json";
constexpr const char* kJournalName = ".journal";

bool is_signature(std::string_view name) {
  return name.size() == 8 && parse_number<std::uint32_t>(name, 16);
}

void add_file(protocol::Hash& hash, const fs::path& path) {
  const std::optional<struct stat> status = status_of(path);
  if (status && S_ISREG(status->st_mode))
    hash.add(status->st_size).add(to_nanoseconds(status->st_mtim));
}

// A verdict holds only for the same command, and for the same files of the program.
Json identity_of(const Options& options) {
  protocol::Hash hash;
  hash.add(fs::current_path().native())
      .add(fmt::format("{} {} {} {}", options.timeout, static_cast<int>(options.run.layout),
                       options.chooses_fill, options.run.fills_heap));
  for (const std::string& word : options.run_words) add_file(hash.add(word), word);
  for (const Build& build : plan_builds(options.run)) {
    add_file(hash, find_program(build.command.front()));
    add_file(hash, build.replacement);
    for (const std::string& word : build.command) hash.add(word);
  }
  return {{"format", kFormat}, {"command", to_hex(hash.value())}};
}

Json read_json(const fs::path& path) {
  return Json::parse(read_file(path).value_or(""), nullptr, false);
}

std::string place_in(const Json& report) {
  if (!report.contains("culprit")) return "";
  const Json& frame = report["culprit"];
  return place_of(
      {frame.value("function", ""), frame.value("file", ""), frame.value("line", 0),
       frame.value("module", ""),
       parse_number<std::uint64_t>(frame.value("offset", "0x").substr(2), 16).value_or(0)});
}

void refuse_overlap(const Options& options) {
  const fs::path corpus = fs::weakly_canonical(options.corpus) / "";
  const fs::path output = fs::weakly_canonical(fs::absolute(options.output)) / "";
  if (output.native().starts_with(corpus.native()))
    throw Error("the output folder {} is inside the corpus, which is never changed",
                quote(options.output.native()));
  // Findings are moved and replaced.
  const fs::path top = *corpus.lexically_relative(output).begin();
  if (is_signature(top.native()))
    throw Error("the corpus is a finding in the output folder; give -o another");
}

}  // namespace

Results::Results(const Options& options, const Corpus& corpus)
    : folder_(options.output),
      corpus_(corpus),
      verdicts_(corpus.inputs.size(), kPending),
      problems_(corpus.problems) {
  refuse_overlap(options);
  const std::string name = quote(folder_.native());
  const Json identity = identity_of(options);
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all);
  if (error) throw Error("cannot make {}: {}", name, error.message());
  lock_ = Descriptor(check(open(folder_.c_str(), O_DIRECTORY | O_CLOEXEC), "cannot open " + name));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error("another mvx triage is writing to {}", name);

  const bool resumes = read_journal(identity);
  move_aside(!resumes);
  journal_ = Descriptor(check(open((folder_ / kJournalName).c_str(),
                                   O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
                              "cannot write to " + name));
  if (!resumes) append(identity);
  fs::remove_all(scratch());
  check(mkdir(scratch().c_str(), S_IRWXU), "cannot write to " + name);
}

Results::~Results() {
  std::error_code ignored;
  fs::remove_all(scratch(), ignored);
}

// A line that was cut short, and a finding whose folder is gone, only mean that an input runs
// again.
bool Results::read_journal(const Json& identity) {
  std::ifstream journal(folder_ / kJournalName);
  std::string text;
  while (text.empty() && std::getline(journal, text)) {
  }
  if (text != identity.dump()) return false;
  while (std::getline(journal, text)) {
    const Json line = Json::parse(text, nullptr, false);
    if (!line.is_array() || line.size() != 4 || !line[0].is_string() || !line[3].is_string())
      continue;
    const std::string path = hex_to_bytes(line[0].get<std::string>()).value_or("");
    const auto input = std::ranges::lower_bound(corpus_.inputs, path, {}, &Input::path);
    if (input == corpus_.inputs.end() || input->path != path || line[1] != input->size ||
        line[2] != input->modified_at)
      continue;
    const std::string signature = line[3];
    if (const auto verdict = signature.empty() ? std::optional(kClean) : find(signature))
      set_verdict(input - corpus_.inputs.begin(), *verdict);
  }
  return true;
}

// Returns the finding's index. One that is not known yet is read from its folder.
std::optional<std::uint32_t> Results::find(const std::string& signature) {
  const auto known = std::ranges::find(findings_, signature, &Entry::signature);
  if (known != findings_.end()) return known - findings_.begin();
  const Json report =
      is_signature(signature) ? read_json(folder_ / signature / kReportName) : Json();
  try {
    const std::optional<Bug> bug = bug_named(report.at("bug").get<std::string>());
    const Json& input = report.at("input_file");
    const auto copy =
        status_of(folder_ / signature / name_of_copy(input.at("copy").get<std::string>()));
    if (!bug || !copy) return std::nullopt;
    findings_.push_back({signature, *bug, static_cast<std::uint64_t>(copy->st_size),
                         input.at("path"), place_in(report)});
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  return findings_.size() - 1;
}

// Nothing is deleted. Without `is_all`, this moves the findings that no input of the corpus has.
void Results::move_aside(bool is_all) const {
  std::vector<fs::path> stale;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    const std::string name = path.filename();
    const auto finding = std::ranges::find(findings_, name, &Entry::signature);
    if (is_signature(name)
            ? status_of(path / kReportName) && (finding == findings_.end() || finding->count == 0)
            : is_all && (name == kListName || name == kJournalName))
      stale.push_back(path);
  }
  if (stale.empty()) return;
  fs::path aside;
  for (unsigned number = 1; aside.empty() || !fs::create_directory(aside); ++number)
    aside = folder_ / fmt::format("earlier-{}", number);
  for (const fs::path& path : stale) fs::rename(path, aside / path.filename());
  if (is_all)
    say("{} has the results of another command or build, which are now in {}",
        quote(folder_.native()), quote(aside.native()));
}

void Results::append(const Json& line) const {
  // The last line may have been cut short.
  if (!write_fully(journal_.get(), "\n" + line.dump()))
    throw_errno("cannot write to " + quote(folder_.native()));
}

void Results::set_verdict(std::size_t input, std::uint32_t verdict) {
  if (const std::uint32_t earlier = std::exchange(verdicts_[input], verdict); earlier < kClean)
    --findings_[earlier].count;
  if (verdict < kClean) ++findings_[verdict].count;
}

void Results::add_clean(std::size_t input) {
  const auto& [path, size, modified_at] = corpus_.inputs[input];
  append({bytes_to_hex(path), size, modified_at, ""});
  set_verdict(input, kClean);
}

bool Results::add_finding(std::size_t input, const std::string& signature, const fs::path& folder) {
  const auto& [path, size, modified_at] = corpus_.inputs[input];
  const auto known = std::ranges::find(findings_, signature, &Entry::signature);
  const bool is_new = known == findings_.end() || known->count == 0;
  if (is_new || std::tie(size, path) < std::tie(known->size, known->path)) {
    // An exchange leaves no moment in which the finding has no folder.
    const fs::path target = folder_ / signature;
    if (renameat2(AT_FDCWD, folder.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
      fs::remove_all(target);
      fs::rename(folder, target);
    }
    if (known != findings_.end()) std::tie(known->size, known->path) = std::tie(size, path);
  }
  const std::optional<std::uint32_t> index = find(signature);
  if (!index) throw Error("cannot read back {}", quote((folder_ / signature).native()));
  append({bytes_to_hex(path), size, modified_at, signature});
  set_verdict(input, *index);
  return is_new;
}

std::vector<const Results::Entry*> Results::findings() const {
  std::vector<const Entry*> all;
  for (const Entry& finding : findings_) {
    if (finding.count != 0) all.push_back(&finding);
  }
  std::ranges::sort(all, {}, [](const Entry* finding) {
    return std::tuple(finding->bug, SIZE_MAX - finding->count, finding->signature);
  });
  return all;
}

std::size_t Results::count_done() const {
  return verdicts_.size() - std::ranges::count(verdicts_, kPending);
}

std::size_t Results::count_clean() const { return std::ranges::count(verdicts_, kClean); }

void Results::write(bool is_complete) const {
  Json list = Json::array();
  for (const Entry* finding : findings()) {
    const fs::path relative = fs::path(finding->signature) / kReportName;
    Json report = read_json(folder_ / relative);
    report["count"] = finding->count;
    replace_file(folder_ / relative, to_text(report));
    Json inputs = Json::array();
    for (std::size_t i = 0; i < verdicts_.size(); ++i) {
      if (verdicts_[i] == finding - findings_.data()) inputs.push_back(corpus_.inputs[i].path);
    }
    const fs::path minimized = fs::path(finding->signature) / kMinimizedName;
    Json& item = list.emplace_back(Json{{"signature", finding->signature}});
    for (const char* key : {"kind", "severity", "bug", "reason"}) item[key] = report[key];
    item["function"] = report["culprit"]["function"];
    item["inputs"] = std::move(inputs);
    item["report"] = relative;
    if (status_of(folder_ / minimized)) item["minimized"] = minimized;
    item["reproduce"] = report["reproduce"];
  }
  Json errors = Json::array();
  for (const auto& [path, cause] : problems_) errors.push_back({{"input", path}, {"error", cause}});
  replace_file(folder_ / kListName, to_text({{"format", kFormat},
                                             {"inputs", count_done()},
                                             {"clean", count_clean()},
                                             {"findings", list},
                                             {"errors", errors},
                                             {"complete", is_complete}}));
}

}  // namespace mvx::triage
