#include "mvx/report/report_json.h"

#include <algorithm>
#include <span>

#include "interpose/syscalls/table.h"
#include "mvx/base/error.h"
#include "mvx/base/json.h"
#include "mvx/base/text.h"
#include "mvx/base/utc.h"
#include "mvx/report/quirk_suggestion.h"
#include "mvx/report/rule_suggestion.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;

constexpr int kFormat = 1;
constexpr std::size_t kLongestSanitizerText = std::size_t{32} << 10;
constexpr std::size_t kLongestProgram = 4096;
constexpr std::size_t kLongestCommand = std::size_t{16} << 10;

// Numbers as numbers, and addresses as hexadecimal strings.
Json arguments_of(const protocol::Entry& entry) {
  using syscalls::Kind;
  Json list = Json::array();
  if (entry.number > UINT32_MAX) return list;
  const auto& described = syscalls::describe(entry.number, entry.arguments).arguments;
  for (std::size_t i = 0; i < described.size(); ++i) {
    const std::uint64_t value = entry.arguments[i];
    switch (described[i].kind) {
      case Kind::kUnused:
        break;
      case Kind::kInt:
      case Kind::kDescriptor:
      case Kind::kPid:
      case Kind::kCreateMode:
        list[i] = static_cast<int>(value);
        break;
      case Kind::kLong:
      case Kind::kLength:
        list[i] = static_cast<std::int64_t>(value);
        break;
      default:
        list[i] = to_hex(value);
    }
  }
  return list;
}

Json command_of(const Finding& finding) {
  Json words = Json::array();
  std::size_t size = 0;
  for (const std::string& word : finding.command) {
    // JSON takes a few bytes for each word, even an empty one.
    size += word.size() + sizeof(std::uint64_t);
    words.push_back(size <= kLongestCommand ? word : "...");
    if (size > kLongestCommand) break;
  }
  return words;
}

// Of the executable, and of each module that a backtrace is in.
void add_build_ids(Json& report, const Side& side) {
  if (!side.dump || side.dump->modules.empty()) return;
  const auto add = [&](const std::string& path, std::uint64_t address) {
    if (const std::string id = side.symbols->build_id_at(address); !id.empty() && !path.empty())
      report["build_ids"][path] = id.substr(0, 128);
  };
  add(side.dump->modules.front().path.data(), side.dump->modules.front().start);
  for (const Frame& frame : side.backtrace) add(frame.module, frame.address);
}

void add_descriptor(Json& json, const protocol::Entry& entry, const ArgumentDetails& details) {
  if (entry.number > UINT32_MAX) return;
  for (const int index : syscalls::describe(entry.number, entry.arguments).descriptors) {
    const auto number = static_cast<int>(entry.arguments[index]);
    if (number < 0) continue;  // Such as AT_FDCWD.
    json["descriptor"] = {{"number", number}, {"name", details[index].descriptor_name}};
    return;
  }
}

void add_crash(Json& json, const protocol::Entry& entry, const ThreadDump* dump) {
  if (const int signal = crash_signal(entry)) {
    json["signal"] = signal;
    json["signal_name"] = signal_name(signal);
    if (is_fault(entry)) {
      json["instruction"] = to_hex(entry.arguments[1]);
      json["address"] = to_hex(entry.arguments[2]);
    }
    for (std::size_t i = 0; dump != nullptr && i < kRegisterNames.size(); ++i)
      json["registers"][std::string(kRegisterNames[i])] = to_hex(dump->evidence.registers[i]);
  }
}

Json side_of(const Side& side, const protocol::Divergence& divergence, const protocol::Entry& entry,
             const protocol::Excerpt& excerpt) {
  Json json = {{"call", call_name(entry.number)},
               {"args", arguments_of(entry)},
               {"decoded", call_text(entry, side.details)}};
  add_descriptor(json, entry, side.details);
  json["backtrace"] = frames_of(side.backtrace);
  add_crash(json, entry, side.dump.get());
  if (divergence.has_excerpts) {
    json["excerpt"] = {{"offset", divergence.excerpt_offset},
                       {"text", quote(text_of(excerpt))},
                       {"hex", bytes_to_hex(text_of(excerpt))}};
  }
  return json;
}

Json history_of(const protocol::Divergence& divergence) {
  Json list = Json::array();
  const std::size_t size = std::min<std::size_t>(divergence.history_size, protocol::kHistoryLength);
  for (const protocol::PastCall& call : std::span(divergence.history).first(size)) {
    list.push_back({{"call", call_name(call.number)}, {"result", call.result}});
    const auto number = static_cast<int>(call.first_argument);
    if (call.number <= UINT32_MAX && number >= 0 &&
        syscalls::describe(call.number, {call.first_argument}).arguments[0].kind ==
            syscalls::Kind::kDescriptor) {
      list.back()["descriptor"] = number;
    }
  }
  return list;
}

void add_input(Json& report, const protocol::Evidence& evidence) {
  const protocol::Input& input = evidence.input;
  if (input.size == 0) return;
  const std::string_view bytes(reinterpret_cast<const char*>(input.bytes.data()),
                               std::min<std::size_t>(input.size, input.bytes.size()));
  report["input"] = {{"descriptor", input.descriptor},
                     {"source", evidence.input_source.data()},
                     {"size", input.size},
                     {"text", quote(bytes)},
                     {"hex", bytes_to_hex(bytes)}};
}

// Only these parts can be large, once each byte takes six to escape.
void halve(Json& report) {
  for (const char* side : {"leader", "follower"}) {
    auto& frames = report[side]["backtrace"].get_ref<Json::array_t&>();
    frames.resize(frames.size() / 2);
  }
  if (report["leader"]["backtrace"].empty() && report["follower"]["backtrace"].empty())
    report.erase("build_ids");
  if (report.contains("sanitizer")) {
    auto& text = report["sanitizer"].get_ref<std::string&>();
    text.resize(text.size() / 2);
  }
}

}  // namespace

Json frames_of(const Backtrace& backtrace) {
  Json list = Json::array();
  for (const Frame& frame : backtrace) {
    Json& item = list.emplace_back();
    if (!frame.function.empty()) item["function"] = frame.function;
    if (!frame.file.empty()) item["file"] = frame.file;
    if (frame.line != 0) item["line"] = frame.line;
    if (!frame.module.empty()) item["module"] = frame.module;
    item[frame.module.empty() ? "address" : "offset"] = to_hex(frame.offset);
  }
  return list;
}

void add_occurrences(Json& report, const Finding& finding) {
  report["count"] = finding.count;
  const SuggestedRule rule = suggest_rule(finding);
  if (!rule.text.empty()) report["rule"] = rule.text;
  if (!rule.text.empty() && rule.is_harmless) report["rule_is_harmless"] = true;
  const protocol::Divergence& divergence = finding.divergence;
  if (divergence.kind != protocol::DivergenceKind::kData ||
      (!divergence.follows_rules && !finding.key))
    return;
  if (divergence.follows_rules) report["stream"] = stream_of(divergence).to_json();
  report["samples"] = Json::array();
  for (const suggest::Sample& sample : samples_of(finding))
    report["samples"].push_back(sample.to_json());
}

std::string report_json(const Finding& finding, const Analysis& analysis, std::time_t time) {
  const protocol::Divergence& divergence = finding.divergence;
  Json report = {
      {"format", kFormat},
      {"kind", kind_of(finding)},
      {"variant", finding.variant},
      {"signature", analysis.signature},
      {"message", analysis.message},
      {"program",
       finding.command.empty() ? "" : finding.command.front().substr(0, kLongestProgram)},
      {"command", command_of(finding)},
      {"folder", finding.folder.substr(0, kLongestProgram)},
      {"time", utc_text(time, "%FT%TZ")}};
  if (!analysis.hint.name.empty()) {
    report["hint"] = analysis.hint.name;
    report["hint_text"] = analysis.hint.text;
  }
  if (divergence.is_plaintext) report["plaintext"] = true;
  add_occurrences(report, finding);
  if (const std::string quirk = suggest_quirk(finding, analysis); !quirk.empty())
    report["quirk"] = quirk;
  if (divergence.argument >= 0) report["argument"] = divergence.argument;
  if (divergence.has_excerpts) report["first_difference"] = divergence.first_difference;
  if (!analysis.sanitizer_text.empty())
    report["sanitizer"] = analysis.sanitizer_text.substr(0, kLongestSanitizerText);
  if (analysis.follower.dump) add_input(report, analysis.follower.dump->evidence);
  report["leader"] =
      side_of(analysis.leader, divergence, divergence.leader, divergence.leader_bytes);
  report["follower"] =
      side_of(analysis.follower, divergence, divergence.follower, divergence.follower_bytes);
  report["history"] = history_of(divergence);
  add_build_ids(report, analysis.leader);
  add_build_ids(report, analysis.follower);

  constexpr int kHalvingsToNothing = 16;
  std::string text = to_text(report);
  for (int i = 0; i < kHalvingsToNothing && text.size() > kLargestReport; ++i) {
    halve(report);
    text = to_text(report);
  }
  return text;
}

}  // namespace mvx
