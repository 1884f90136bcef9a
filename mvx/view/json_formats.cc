// The two formats of `mvx report` that are JSON: mvx's own, and SARIF.
#include "mvx/base/json.h"
#include "mvx/view/description.h"
#include "mvx/view/escape.h"
#include "mvx/view/formats.h"

namespace mvx::view {
namespace {

constexpr std::string_view kSchema =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

// An object without those of `members` that are null or an empty string.
Json without_empty(std::initializer_list<std::pair<const char*, Json>> members) {
  Json object = Json::object();
  for (const auto& [key, value] : members) {
    const bool is_empty = value.is_string() ? value.get<std::string>().empty() : value.is_null();
    if (!is_empty) object[key] = value;
  }
  return object;
}

// Even in plain text, SARIF reads {0} as a placeholder and [text](target) as a link.
Json message(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", valid_utf8(plain)}};
}

// Code scanning takes an alert's severity from its rule, so each class of bug is one.
std::string rule_id_of(const Report& report) {
  return report.triage.bug.empty() ? report.kind : report.triage.bug;
}

Json rule_of(const Report& report) {
  const Severity severity = severity_of(report);
  Json rule = {{"id", rule_id_of(report)},
               {"shortDescription", message(headline_of(report))},
               {"defaultConfiguration", {{"level", severity.sarif_level}}}};
  if (!severity.score.empty())
    rule["properties"] = {{"security-severity", severity.score}, {"tags", {"security"}}};
  return rule;
}

Json physical_location(const std::string& path, std::uint64_t line) {
  const std::string uri = uri_of(path);
  if (uri.empty()) return nullptr;
  return without_empty({{"artifactLocation", {{"uri", uri}}},
                        {"region", line == 0 ? Json() : Json{{"startLine", line}}}});
}

Json location_of(const Frame& frame) {
  const Json function = {{"name", frame.function}, {"kind", "function"}};
  return without_empty(
      {{"physicalLocation", physical_location(frame.raw_path, frame.file.empty() ? 0 : frame.line)},
       {"logicalLocations", frame.function.empty() ? Json() : Json::array({function})},
       {"message", message(describe(frame))}});
}

// Code scanning services reject a result without a location, so the last resort is the report.
Json location_of(const Group& group) {
  if (const Frame* frame = own_frame(group.report)) return location_of(*frame);
  return without_empty({{"physicalLocation", physical_location(group.files.front(), 0)}});
}

void add_stack(Json& stacks, const std::string& title, const std::vector<Frame>& backtrace) {
  Json frames;
  for (const Frame& frame : backtrace)
    frames.push_back(without_empty({{"location", location_of(frame)}, {"module", frame.module}}));
  if (!frames.empty()) stacks.push_back({{"message", message(title)}, {"frames", frames}});
}

std::string text_of(const Report& report) {
  std::string text = report.message.empty() ? meaning_of(report.kind) : report.message;
  if (!report.triage.reason.empty()) text += "\n" + report.triage.reason;
  if (const std::string hint = hint_of(report); !hint.empty()) text += "\nHint: " + hint;
  if (!report.leader.call.empty()) text += "\nLeader: " + report.leader.call;
  if (!report.follower.call.empty()) text += "\nFollower: " + report.follower.call;
  for (const std::string& line : report.sanitizer) text.append("\n").append(line);
  return text;
}

Json result_of(const Group& group, std::size_t rule) {
  const Report& report = group.report;
  Json stacks = Json::array();
  for (const auto& [action, frames] : report.triage.origin)
    add_stack(stacks, "The bytes were " + action, frames);
  add_stack(stacks, "Follower", report.follower.backtrace);
  add_stack(stacks, "Leader", report.leader.backtrace);
  return {{"ruleId", rule_id_of(report)},
          {"ruleIndex", rule},
          {"level", severity_of(report).sarif_level},
          {"message", message(text_of(report))},
          {"locations", Json::array({location_of(group)})},
          {"stacks", stacks},
          {"occurrenceCount", group.count},
          {"partialFingerprints", {{"mvxSignature/v1", report.signature}}},
          {"properties", without_empty({{"variant", report.variant},
                                        {"program", report.program},
                                        {"hint", report.hint},
                                        {"severity", report.triage.severity},
                                        {"reproduce", report.triage.reproduce}})}};
}

Json invocation_of(const std::vector<std::string>& errors) {
  Json notes = Json::array();
  for (const std::string& error : errors)
    notes.push_back({{"level", "error"}, {"message", message(error)}});
  return {{"executionSuccessful", errors.empty()}, {"toolExecutionNotifications", notes}};
}

Json list_of(std::vector<std::string> strings) {
  for (std::string& text : strings) text = valid_utf8(text);
  return strings;
}

}  // namespace

std::string format_sarif(const Collection& collection) {
  Json rules;
  for (const Kind& kind : kKinds) {
    Report plain;
    plain.kind = kind.name;
    // Only triage finds a hang, and has a rule of its own for that.
    if (plain.kind != "hang") rules.push_back(rule_of(plain));
  }
  Json results = Json::array();
  for (const Group& group : collection.groups) {
    std::size_t rule = 0;
    while (rule < rules.size() && rules[rule]["id"] != rule_id_of(group.report)) ++rule;
    if (rule == rules.size()) rules.push_back(rule_of(group.report));
    results.push_back(result_of(group, rule));
  }
  const Json run = {{"tool", {{"driver", {{"name", "mvx"}, {"rules", rules}}}}},
                    {"invocations", Json::array({invocation_of(collection.errors)})},
                    {"results", results}};
  return to_text({{"$schema", kSchema}, {"version", "2.1.0"}, {"runs", Json::array({run})}});
}

std::string format_json(const Collection& collection) {
  if (!collection.is_folder) return collection.groups.front().report.json;
  Json groups = Json::array();
  for (const auto& [report, files, count] : collection.groups)
    groups.push_back({{"signature", report.signature},
                      {"count", count},
                      {"files", list_of(files)},
                      {"report", Json::parse(report.json)}});
  return to_text({{"format", 1}, {"groups", groups}, {"errors", list_of(collection.errors)}});
}

}  // namespace mvx::view
