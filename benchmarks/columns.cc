#include "benchmarks/columns.h"

#include <sstream>
#include <stdexcept>

namespace mvx::bench {

Command Column::FileOptions(const std::filesystem::path& folder) const {
  Command options = {"--report-dir", folder / "reports"};
  if (records)
    options.insert(options.end(), {"--record", folder / kRecording, "--record-keep", "0"});
  return options;
}

Command Column::Wrap(const Command& program, const Command& mvx_options) const {
  Command words = prefix;
  if (variants > 0) {
    words.insert(words.end(), {"--variants", std::to_string(variants)});
    words.insert(words.end(), mvx_options.begin(), mvx_options.end());
    words.emplace_back("--");
  }
  words.insert(words.end(), program.begin(), program.end());
  return words;
}

std::vector<Column> AllColumns(const std::string& mvx, const std::string& plugin) {
  return {
      {std::string(kNative), {}},
      {"1-variant", {mvx, "run"}, 1},
      {.name = "recorded", .prefix = {mvx, "run"}, .variants = 1, .records = true},
      {"2-variants", {mvx, "run"}, 2},
      {"4-variants", {mvx, "run"}, 4},
      {"no-rewrite", {mvx, "run", "--no-rewrite"}, 2},
      {"failover", {mvx, "run", "--failover", "on"}, 2},
      {"lockstep", {mvx, "run", "--lockstep", "sensitive", "--isolate=off"}, 2},
      {"isolated-1", {mvx, "run", "--isolate"}, 1},
      {"isolated-2", {mvx, "run", "--isolate"}, 2},
      {"isolated-lockstep", {mvx, "run", "--lockstep", "sensitive", "--isolate"}, 2},
      {"strace", {"strace", "--follow-forks", "--output=/dev/null"}},
      {.name = "flow",
       .prefix = {mvx, "run", "--isolate=off"},
       .variants = 1,
       .only_row = "getppid",
       .needs_policy = true},
      {.name = "plugin",
       .prefix = {mvx, "run", "--plugin", plugin},
       .variants = 1,
       .only_row = "getppid"},
      {.name = "trace-file", .prefix = {mvx, "trace"}, .only_row = "dd", .traces = true},
      {.name = "strace-file",
       .prefix = {"strace", "--follow-forks"},
       .only_row = "dd",
       .traces = true},
  };
}

Column PeerColumn(const std::string& definition) {
  std::istringstream text(definition);
  Column peer;
  std::getline(text, peer.name, '=');
  for (std::string word; text >> word;) peer.prefix.push_back(word);
  if (peer.name.empty() || peer.prefix.empty()) {
    throw std::invalid_argument("a peer is NAME=PREFIX, not " + definition);
  }
  return peer;
}

}  // namespace mvx::bench
