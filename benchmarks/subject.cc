#include "benchmarks/subject.h"

#include "benchmarks/summary.h"

namespace mvx::bench {
namespace {

constexpr char kSummary[] = "summary.json";

Command Wrap(const Column& column, const Command& command, const std::filesystem::path& files) {
  Command words = column.prefix;
  if (column.variants > 0) {
    words.insert(words.end(), {"--variants", std::to_string(column.variants), "--summary",
                               files / kSummary, "--report-dir", files / "reports", "--"});
  }
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

}  // namespace

Subject::Subject(const Column& column, const Command& command)
    : variants_(column.variants), process_(Wrap(column, command, mvx_files_.path())) {}

std::string Subject::Finish(std::chrono::milliseconds limit) const {
  std::string output = process_.Finish(limit);
  if (variants_ > 0) RequireCleanSummary(mvx_files_.Read(kSummary), variants_);
  return output;
}

}  // namespace mvx::bench
