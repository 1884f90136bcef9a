#include "mvx/outputs/outputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/files/descriptor_paths.h"
#include "mvx/outputs/inputs.h"
#include "mvx/supervisor/summary.h"

namespace mvx {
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
  output.appends = status && (S_ISFIFO(status->st_mode) || files::standard_stream_into(path) ||
                              files::output_descriptor_behind(path, output.refusal));
  return output;
}

void refuse_inputs(const Output& output, const std::vector<Input>& inputs) {
  const std::optional<struct stat> status = status_of(output.path);
  if (!status) return;
  for (const Input& input : inputs) {
    if (input.is(*status) && !(input.is_argument && output.appends))
      throw Error("{}: it is also {}", output.refusal, input.role);
  }
}

// A device such as /dev/null or a terminal takes any number of writers.
void refuse_shared_files(const std::vector<Output>& outputs) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const std::optional<struct stat> status = status_of(output->path);
    if (!status || S_ISCHR(status->st_mode)) continue;
    for (auto other = outputs.begin(); other != output; ++other) {
      if (is_same_file(status, status_of(other->path)) && !(output->appends && other->appends))
        throw Error("{}: it is also {}", output->refusal, other->role);
    }
  }
}

// The path that each variant is started from.
std::vector<std::string> program_paths(const Supervisor& supervisor) {
  std::vector<std::string> paths;
  for (const Variant& variant : supervisor.variants) {
    const std::string& name = variant.build.command.front();
    // In a replay, a copy of the program comes out of the recording.
    const bool is_on_disk = !supervisor.arena.settings().is_replay || variant.build.has_own_program;
    // For a script without a `#!` line, `program.path` would be the shell and not the script.
    paths.push_back(is_on_disk ? find_program(name) : variant.program.path);
    // A follower's monitor would notice this too, but the leader would be running by then.
    if (is_on_disk && eaccess(paths.back().c_str(), X_OK) != 0) throw cannot_run(name, errno);
  }
  return paths;
}

}  // namespace

Outputs::Outputs(Supervisor& supervisor) : Feature(supervisor) {
  const std::vector<Input> inputs =
      list_inputs(options_, supervisor.first_builds, program_paths(supervisor));
  const bool learns = options_.flow.mode == protocol::FlowSettings::Mode::kLearn;
  const Output summary = describe_text("the summary", "write the summary to", options_.summary);
  const Output trace = describe_text("the trace", "write the trace to",
                                     options_.trace ? options_.trace->output : fs::path());
  const Output recording = describe("the recording", "record to", options_.record);
  const std::vector<Output> all = {
      summary, trace, recording,
      describe("the flow policy", "write the flow policy to", learns ? options_.flow_file : "")};
  for (const Output& output : all) refuse_inputs(output, inputs);

  // A new file has an identity only once it is made, so the outputs are compared after each step.
  if (!summary.path.empty()) summary_.emplace(summary.path, summary.refusal);
  if (!trace.path.empty()) trace_.emplace(trace.path, trace.refusal);
  refuse_shared_files(all);
  if (recording.path.empty()) return;
  recording_.emplace(recording.path, options_.record_keep, [&](const struct stat& file) {
    const auto is_output = [&](const Output& output) {
      return is_same_file(file, status_of(output.path));
    };
    return std::ranges::any_of(inputs, [&](const Input& input) { return input.is(file); }) ||
           std::ranges::any_of(all, is_output);
  });
  refuse_shared_files(all);
}

// A monitor that cannot load the program, a plugin or a policy says so before the first call. So
// the start has succeeded once each variant has made a call, or has ended without a failure.
void Outputs::after_events() {
  if (are_kept_) return;
  for (unsigned id = arena_.settings().is_replay ? 1 : 0; id < supervisor_.variants.size(); ++id) {
    const bool is_loading = !processes_.pids(id).empty() && !supervisor_.variants[id].end_state;
    if (arena_.totals(id).calls == 0 && (is_loading || supervisor_.failure)) return;
  }
  are_kept_ = true;
  if (summary_) summary_->keep();
  if (trace_) trace_->keep();
  if (recording_) recording_->keep();
}

void Outputs::on_finish() {
  if (are_kept_ && summary_ && !summary_->write(summarise(supervisor_)))
    supervisor_.failure.emplace("cannot write the summary: " + describe_errno(errno));
}

}  // namespace mvx
