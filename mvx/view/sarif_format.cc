#include "mvx/view/description.h"
#include "mvx/view/escape.h"
#include "mvx/view/formats.h"
#include "mvx/view/json_text.h"

namespace mvx::view {
namespace {

constexpr std::string_view kSchema =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

std::string optional_string(const std::string& text) {
  return text.empty() ? "" : json_string(text);
}

std::string list_of_one(const std::string& json) { return json_array({json}); }

// Even in plain text, SARIF reads {0} as a placeholder and [text](target) as a link.
std::string message(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return json_object({{"text", json_string(plain)}});
}

std::string level_of(std::string_view kind) {
  return json_string(kind == "unsupported" || kind == "stall" ? "warning" : "error");
}

std::string rule_of(std::string_view kind) {
  return json_object({{"id", json_string(kind)},
                      {"shortDescription", message(meaning_of(kind))},
                      {"defaultConfiguration", json_object({{"level", level_of(kind)}})}});
}

std::string physical_location(const std::string& path, std::uint64_t line) {
  const std::string uri = uri_of(path);
  if (uri.empty()) return "";
  return json_object(
      {{"artifactLocation", json_object({{"uri", json_string(uri)}})},
       {"region", line == 0 ? "" : json_object({{"startLine", std::to_string(line)}})}});
}

std::string location_of(const Frame& frame) {
  const std::string function =
      json_object({{"name", json_string(frame.function)}, {"kind", json_string("function")}});
  return json_object(
      {{"physicalLocation", physical_location(frame.raw_path, frame.file.empty() ? 0 : frame.line)},
       {"logicalLocations", frame.function.empty() ? "" : list_of_one(function)},
       {"message", message(describe(frame))}});
}

// Code scanning services reject a result without a location, so the last resort is the report.
std::string location_of(const Group& group) {
  if (const Frame* frame = own_frame(group.report)) return location_of(*frame);
  return json_object({{"physicalLocation", physical_location(group.files.front(), 0)}});
}

void add_stack(std::vector<std::string>& stacks, const char* title, const Side& side) {
  if (side.backtrace.empty()) return;
  std::vector<std::string> frames;
  frames.reserve(side.backtrace.size());
  for (const Frame& frame : side.backtrace) {
    frames.push_back(
        json_object({{"location", location_of(frame)}, {"module", optional_string(frame.module)}}));
  }
  stacks.push_back(json_object({{"message", message(title)}, {"frames", json_array(frames)}}));
}

std::string text_of(const Report& report) {
  std::string text = report.message.empty() ? meaning_of(report.kind) : report.message;
  if (const std::string hint = hint_of(report); !hint.empty()) text += "\nHint: " + hint;
  if (!report.leader.call.empty()) text += "\nLeader: " + report.leader.call;
  if (!report.follower.call.empty()) text += "\nFollower: " + report.follower.call;
  for (const std::string& line : report.sanitizer) text.append("\n").append(line);
  return text;
}

std::string result_of(const Group& group, std::size_t rule) {
  const Report& report = group.report;
  std::vector<std::string> stacks;
  add_stack(stacks, "Follower", report.follower);
  add_stack(stacks, "Leader", report.leader);
  return json_object(
      {{"ruleId", json_string(report.kind)},
       {"ruleIndex", std::to_string(rule)},
       {"level", level_of(report.kind)},
       {"message", message(text_of(report))},
       {"locations", list_of_one(location_of(group))},
       {"stacks", json_array(stacks)},
       {"occurrenceCount", std::to_string(group.files.size())},
       {"partialFingerprints", json_object({{"mvxSignature/v1", json_string(report.signature)}})},
       {"properties", json_object({{"variant", std::to_string(report.variant)},
                                   {"program", optional_string(report.program)},
                                   {"hint", optional_string(report.hint)}})}});
}

std::string invocation_of(const std::vector<std::string>& errors) {
  std::vector<std::string> notes;
  notes.reserve(errors.size());
  for (const std::string& error : errors)
    notes.push_back(json_object({{"level", json_string("error")}, {"message", message(error)}}));
  return json_object({{"executionSuccessful", errors.empty() ? "true" : "false"},
                      {"toolExecutionNotifications", json_array(notes)}});
}

}  // namespace

std::string format_sarif(const Collection& collection) {
  std::vector<std::string> kinds;
  for (const Kind& kind : kKinds) kinds.emplace_back(kind.name);
  std::vector<std::string> results;
  for (const Group& group : collection.groups) {
    std::size_t rule = 0;
    while (rule < kinds.size() && kinds[rule] != group.report.kind) ++rule;
    if (rule == kinds.size()) kinds.push_back(group.report.kind);
    results.push_back(result_of(group, rule));
  }
  std::vector<std::string> rules;
  rules.reserve(kinds.size());
  for (const std::string& kind : kinds) rules.push_back(rule_of(kind));
  const std::string driver =
      json_object({{"name", json_string("mvx")}, {"rules", json_array(rules)}});
  const std::string run =
      json_object({{"tool", json_object({{"driver", driver}})},
                   {"invocations", list_of_one(invocation_of(collection.errors))},
                   {"results", json_array(results)}});
  return json_object({{"$schema", json_string(kSchema)},
                      {"version", json_string("2.1.0")},
                      {"runs", list_of_one(run)}}) +
         "\n";
}

}  // namespace mvx::view
