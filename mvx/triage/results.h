// The output folder. Each verdict goes into a journal as soon as it is known, so that a triage
// which is interrupted goes on where it was.
#pragma once

#include <map>

#include "mvx/base/descriptor.h"
#include "mvx/base/json.h"
#include "mvx/triage/bug.h"
#include "mvx/triage/corpus.h"
#include "mvx/triage/options.h"

namespace mvx::triage {

class Results {
 public:
  // Makes or opens the folder. What another command or build has left there is moved aside.
  Results(const Options& options, const Corpus& corpus);
  ~Results();

  struct Entry {
    std::string signature;
    Bug bug = Bug::kDifference;
    std::uint64_t size = 0;  // Of the input that its folder has.
    std::string path{};      // Likewise.
    std::string place{};     // Of its function. It is safe in a terminal.
    std::size_t count = 0;   // Of its inputs.
  };

  // For the workers. It is removed at the end.
  std::filesystem::path scratch() const { return folder_ / ".scratch"; }
  std::filesystem::path folder_of(const Entry& finding) const {
    return folder_ / finding.signature;
  }

  // Inputs are known by their indices in the corpus.
  bool is_done(std::size_t input) const { return verdicts_[input] != kPending; }
  void add_clean(std::size_t input);
  // Takes over `folder` if the finding is new, or has only larger inputs. Returns whether it is
  // new.
  bool add_finding(std::size_t input, const std::string& signature,
                   const std::filesystem::path& folder);
  void add_problem(Problem problem) { problems_.push_back(std::move(problem)); }

  // The worst comes first.
  std::vector<const Entry*> findings() const;
  std::size_t count_done() const;
  std::size_t count_clean() const;
  std::size_t count_problems() const { return problems_.size(); }

  // Writes triage.json, and each finding's count.
  void write(bool is_complete) const;

 private:
  // Any other verdict is an index into `findings_`.
  static constexpr std::uint32_t kPending = UINT32_MAX;
  static constexpr std::uint32_t kClean = UINT32_MAX - 1;

  bool read_journal(const Json& identity);
  std::optional<std::uint32_t> find(const std::string& signature);
  void set_verdict(std::size_t input, std::uint32_t verdict);
  void append(const Json& line) const;
  void move_aside(bool is_all) const;

  std::filesystem::path folder_;
  const Corpus& corpus_;
  Descriptor lock_;
  Descriptor journal_;
  std::vector<std::uint32_t> verdicts_;
  std::vector<Entry> findings_;
  std::vector<Problem> problems_;
};

}  // namespace mvx::triage
