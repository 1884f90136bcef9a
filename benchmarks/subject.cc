#include "benchmarks/subject.h"

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/summary.h"

namespace mvx::bench {
namespace {

constexpr char kSummary[] = "summary.json";

}  // namespace

Subject::Subject(const Column& column, const Command& command, const Command& mvx_options)
    : column_(column), process_(column.Wrap(command, WithOwnOptions(mvx_options))) {}

Command Subject::Control(const std::string& verb, const std::string& argument) const {
  return {column_.prefix.front(), verb, "--name", RunName(), argument};
}

std::vector<Pids> Subject::SettledVariants() const {
  if (column_.variants == 0) return {ProcessTree(process_.pid())};

  Status status;
  const bool settled = Await(kGrace, [&] {
    const Process query(Control("status", "--json"));
    status = ParseStatus(query.Finish(kGrace));
    return !status.lagging;
  });
  if (!settled) throw NoResult("a follower did not catch up");
  return status.variants;
}

std::string Subject::Finish(std::chrono::milliseconds limit, int expected_signal) const {
  std::string output = process_.Finish(limit, expected_signal);
  if (column_.variants > 0) RequireCleanSummary(mvx_files_.Read(kSummary), column_.variants);
  if (process_.Errors().find("mvx: recording stopped") != std::string::npos) {
    throw NoResult("the recording stopped early");
  }
  return output;
}

void Subject::Stop(int signal) const {
  // mvx passes a signal on to the program. Other tools need not.
  if (column_.variants > 0) {
    process_.Signal(signal);
  } else {
    process_.SignalGroup(signal);
  }
  Finish(kGrace, signal);
}

std::string Subject::RunName() const {
  return "bench" + mvx_files_.path().extension().string().substr(1);
}

Command Subject::WithOwnOptions(Command mvx_options) const {
  mvx_options.insert(mvx_options.end(),
                     {"--name", RunName(), "--summary", mvx_files_.path() / kSummary});
  const Command files = column_.FileOptions(mvx_files_.path());
  mvx_options.insert(mvx_options.end(), files.begin(), files.end());
  return mvx_options;
}

}  // namespace mvx::bench
