#include "mvx/view/description.h"

#include <initializer_list>

#include "mvx/base/count.h"
#include "mvx/base/text.h"
#include "mvx/view/escape.h"

namespace mvx::view {
namespace {

std::string decimal(std::optional<std::uint64_t> number) {
  return number ? std::to_string(*number) : "";
}

std::vector<Fact> known(std::initializer_list<Fact> candidates) {
  std::vector<Fact> facts;
  for (const Fact& fact : candidates) {
    if (!fact.value.empty()) facts.push_back(fact);
  }
  return facts;
}

// A runtime that is linked statically shows only in its files and functions.
bool is_runtime(const Frame& frame) {
  const std::string name = base_name(frame.module);
  return starts_with_any(name, {"libc.so", "libc-2.", "libpthread", "libm.so", "ld-linux",
                                "ld-musl", "libstdc++", "libc++", "libgcc_s", "libasan", "libubsan",
                                "libclang_rt", "linux-vdso", "[vdso]"}) ||
         frame.file.find("sysdeps/") != std::string::npos ||
         frame.file.find("libsanitizer/") != std::string::npos ||
         starts_with_any(frame.file, {"/usr/include/"}) ||
         starts_with_any(frame.function, {"__libc_", "__GI_", "_IO_", "__interceptor_", "__asan",
                                          "__ubsan", "__sanitizer"});
}

}  // namespace

std::string meaning_of(std::string_view kind) {
  for (const auto& [name, meaning] : kKinds) {
    if (name == kind) return std::string(meaning);
  }
  return "The variants diverged";
}

Severity severity_of(const Report& report) {
  constexpr Severity kSeverities[] = {
      {"high", 0, "error", "8.0"}, {"medium", 1, "warning", "5.0"}, {"low", 2, "note", "2.0"}};
  for (const Severity& severity : kSeverities) {
    if (severity.name == report.triage.severity) return severity;
  }
  const bool is_doubtful = report.kind == "unsupported" || report.kind == "stall";
  return {"", 3, is_doubtful ? "warning" : "error", ""};
}

std::string headline_of(const Report& report) {
  return report.triage.reason.empty() ? meaning_of(report.kind) : report.triage.reason;
}

std::string hint_of(const Report& report) {
  const bool has_both = !report.hint.empty() && !report.hint_text.empty();
  return report.hint + (has_both ? ": " : "") + report.hint_text;
}

std::string summary_of(const Collection& collection) {
  if (collection.input_count) {
    return count_of(collection.groups.size(), "finding") + " from " +
           count_of(*collection.input_count, "input") + " in " + collection.path;
  }
  std::size_t reports = 0;
  for (const Group& group : collection.groups) reports += group.files.size();
  if (reports == 0) {
    return (collection.errors.empty() ? "No reports in " : "No readable reports in ") +
           collection.path;
  }
  return count_of(reports, "report") + " with " + count_of(collection.groups.size(), "signature") +
         " in " + collection.path;
}

std::vector<Fact> facts_of(const Group& group) {
  const Report& report = group.report;
  const Frame* frame = own_frame(report);
  std::string files = printable(group.files.front());
  if (group.files.size() > 1) files += " and " + std::to_string(group.files.size() - 1) + " more";
  std::string input = report.triage.input_path;
  if (!input.empty() && group.count > 1)
    input += " and " + std::to_string(group.count - 1) + " more";
  return known({{"where", frame != nullptr ? describe(*frame) : ""},
                {"program", report.command.empty() ? report.program : ""},
                {"command", report.command},
                {"folder", report.folder},
                {"input", input},
                {"variant", report.is_shared() ? "" : std::to_string(report.variant)},
                // From 1, as in the message.
                {"argument", report.argument ? std::to_string(*report.argument + 1) : ""},
                {"at byte", decimal(report.first_difference)},
                {"time", report.time},
                {"signature", report.signature},
                {"file", files}});
}

std::vector<Fact> facts_of(const Side& side) {
  return known({{"descriptor", side.descriptor},
                {"signal", side.signal},
                {"instruction", side.instruction},
                {"address", side.address},
                {"bytes", side.excerpt.bytes.empty() ? side.excerpt.text : ""}});
}

std::vector<Fact> facts_of(const Input& input) {
  return known({{"descriptor", input.descriptor},
                {"source", input.source},
                {"size", input.size},
                {"text", input.excerpt.text}});
}

std::string place_of(const Frame& frame) {
  if (!frame.file.empty())
    return frame.line == 0 ? frame.file : frame.file + ":" + std::to_string(frame.line);
  return frame.module + (frame.module.empty() || frame.offset.empty() ? "" : "+") + frame.offset;
}

std::string describe(const Frame& frame) {
  const std::string place = place_of(frame);
  if (frame.function.empty()) return place.empty() ? "??" : place;
  return place.empty() ? frame.function : frame.function + " at " + place;
}

const Frame* own_frame(const std::vector<Frame>& backtrace) {
  for (const Frame& frame : backtrace) {
    const bool is_known = !frame.function.empty() || !frame.raw_path.empty();
    if (is_known && !is_runtime(frame)) return &frame;
  }
  return nullptr;
}

const Frame* own_frame(const Report& report) {
  if (report.triage.culprit) return &*report.triage.culprit;
  const Frame* leaders = own_frame(report.leader.backtrace);
  const Frame* followers = own_frame(report.follower.backtrace);
  const bool leader_crashed = !report.leader.signal.empty() && report.follower.signal.empty();
  return followers == nullptr || (leader_crashed && leaders != nullptr) ? leaders : followers;
}

}  // namespace mvx::view
