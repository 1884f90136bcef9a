#include "mvx/files/outputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "mvx/error.h"
#include "mvx/files/descriptor_paths.h"
#include "mvx/files/identity.h"

namespace mvx::files {
namespace {

namespace fs = std::filesystem;

struct Output {
  const char* role;
  fs::path path;        // Empty if it was not asked for.
  std::string refusal;  // How a message about it starts.
  // Its text follows what is in the file, so others may write there too.
  bool appends = false;
};

Output describe(const char* role, const char* verb, const fs::path& path) {
  return {role, path, fmt::format("cannot {} {}", verb, quote(path.native()))};
}

Output describe_text(const char* role, const char* verb, const fs::path& path) {
  Output output = describe(role, verb, path);
  const std::optional<struct stat> status = status_of(path);
  output.appends = status && (S_ISFIFO(status->st_mode) || standard_stream_into(path) ||
                              output_descriptor_behind(path, output.refusal));
  return output;
}

void refuse_inputs(const Output& output, const std::vector<Input>& inputs) {
  const std::optional<struct stat> status = status_of(output.path);
  if (!status) return;
  for (const Input& input : inputs) {
    if (input.is(*status) && !(input.is_argument && output.appends))
      throw Error(fmt::format("{}: it is also {}", output.refusal, input.role));
  }
}

// A device such as /dev/null or a terminal takes any number of writers.
void refuse_shared_files(const std::vector<Output>& outputs) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const std::optional<struct stat> status = status_of(output->path);
    if (!status || S_ISCHR(status->st_mode)) continue;
    for (auto other = outputs.begin(); other != output; ++other) {
      if (is_same_file(status, status_of(other->path)) && !(output->appends && other->appends))
        throw Error(fmt::format("{}: it is also {}", output->refusal, other->role));
    }
  }
}

}  // namespace

Outputs::Outputs(const RunOptions& options, const std::vector<Input>& inputs) {
  const bool learns = options.flow.mode == protocol::FlowSettings::Mode::kLearn;
  const Output summary = describe_text("the summary", "write the summary to", options.summary);
  const Output trace = describe_text("the trace", "write the trace to",
                                     options.trace ? options.trace->output : fs::path());
  const Output recording = describe("the recording", "record to", options.record);
  const std::vector<Output> all = {
      summary, trace, recording,
      describe("the flow policy", "write the flow policy to", learns ? options.flow_file : "")};
  for (const Output& output : all) refuse_inputs(output, inputs);

  // A new file has an identity only once it is made, so the outputs are compared after each step.
  if (!summary.path.empty()) summary_.emplace(summary.path, summary.refusal);
  if (!trace.path.empty()) trace_.emplace(trace.path, trace.refusal);
  refuse_shared_files(all);
  if (recording.path.empty()) return;
  recording_.emplace(recording.path, options.record_keep, [&](const struct stat& file) {
    const auto is_output = [&](const Output& output) {
      return is_same_file(file, status_of(output.path));
    };
    return std::ranges::any_of(inputs, [&](const Input& input) { return input.is(file); }) ||
           std::ranges::any_of(all, is_output);
  });
  refuse_shared_files(all);
}

void Outputs::keep() {
  are_kept_ = true;
  if (summary_) summary_->keep();
  if (trace_) trace_->keep();
  if (recording_) recording_->keep();
}

}  // namespace mvx::files
