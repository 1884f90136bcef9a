#include "mvx/triage/corpus.h"

#include <algorithm>
#include <set>

#include "mvx/base/file.h"
#include "mvx/base/system.h"
#include "mvx/base/text.h"

namespace mvx::triage {
namespace {

namespace fs = std::filesystem;

// AFL++ keeps its state beside the folders of inputs.
bool is_of_afl_instance(const fs::path& folder) {
  return status_of(folder / "queue") &&
         (status_of(folder / "fuzzer_stats") || status_of(folder / "fuzzer_setup"));
}

bool is_note(const fs::path& path, bool is_in_afl_instance) {
  const std::string name = path.filename();
  // A session that is resumed moves its folders aside, with a date after their names.
  if (is_in_afl_instance) return !starts_with_any(name, {"queue", "crashes", "hangs"});
  if (name == ".state") return fs::is_directory(path);
  if (name == "README.txt") {
    const Descriptor file = open_regular_file(path);
    return file.valid() && read_file(proc_path_of(file.get()), 1)
                               .value_or("")
                               .starts_with("Command line used to find this crash");
  }
  // libFuzzer writes one of these for each job.
  return name.starts_with("fuzz-") && name.ends_with(".log") &&
         parse_number<unsigned>(path.stem().native().substr(std::string_view("fuzz-").size()));
}

class Walk {
 public:
  Corpus take() {
    std::ranges::sort(corpus_.inputs, {}, &Input::path);
    std::ranges::sort(corpus_.problems, {}, &Problem::path);
    corpus_.inputs.shrink_to_fit();
    return std::move(corpus_);
  }

  void visit(const fs::path& path) {
    const std::optional<struct stat> status = status_of(path);
    if (!status) {
      corpus_.problems.push_back({path, describe_errno(errno)});
    } else if (S_ISREG(status->st_mode)) {
      corpus_.inputs.push_back(
          {path, static_cast<std::uint64_t>(status->st_size), to_nanoseconds(status->st_mtim)});
    } else if (!S_ISDIR(status->st_mode)) {
      corpus_.problems.push_back({path, "not a regular file"});
    } else if (folders_.emplace(status->st_dev, status->st_ino).second) {
      visit_folder(path);
    }
  }

 private:
  void visit_folder(const fs::path& folder) {
    const bool is_instance = is_of_afl_instance(folder);
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      is_note(*entry, is_instance) ? void(++corpus_.note_count) : visit(*entry);
    }
    if (error) corpus_.problems.push_back({folder, error.message()});
  }

  Corpus corpus_;
  std::set<std::pair<dev_t, ino_t>> folders_;
};

}  // namespace

Corpus read_corpus(const fs::path& path) {
  Walk walk;
  walk.visit(path);
  Corpus corpus = walk.take();
  if (corpus.inputs.empty() && !corpus.problems.empty() && corpus.problems.front().path == path)
    throw Error("cannot read {}: {}", quote(path.native()), corpus.problems.front().cause);
  return corpus;
}

}  // namespace mvx::triage
