#include "mvx/view/byte_rows.h"
#include "mvx/view/description.h"
#include "mvx/view/escape.h"
#include "mvx/view/formats.h"
#include "mvx/view/page_style.h"

namespace mvx::view {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
)";

// `tag` may have attributes, which never come from a report.
std::string wrap(std::string_view tag, std::string_view html) {
  std::string element = "<";
  element.append(tag).append(">").append(html);
  element.append("</").append(tag.substr(0, tag.find(' '))).append(">");
  return element;
}

// The only way for a report's strings to get into the page.
std::string text(std::string_view tag, std::string_view content) {
  return wrap(tag, escape_html(content));
}

std::string unless_empty(std::string_view tag, const std::string& html) {
  return html.empty() ? "" : wrap(tag, html) + "\n";
}

std::string titled(std::string_view title, const std::string& html) {
  return html.empty() ? "" : text("h4", title) + html;
}

std::string facts(const std::vector<Fact>& list, std::string_view tag = "dl") {
  std::string html;
  for (const auto& [name, value] : list) html += text("dt", name) + text("dd", value);
  return unless_empty(tag, html);
}

std::string block(const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) html += escape_html(line) + "\n";
  return unless_empty("pre", html);
}

std::string bytes(const std::vector<ByteRow>& rows) {
  std::string html;
  for (const ByteRow& row : rows) {
    html += text("span class=faint", row.offset);
    for (const Span& span : row.spans)
      html += span.differs ? text("mark", span.text) : escape_html(span.text);
    html += '\n';
  }
  return unless_empty("pre class=bytes", html);
}

std::string backtrace(const std::vector<Frame>& frames) {
  const Frame* own = own_frame(frames);
  std::string html;
  for (const Frame& frame : frames)
    html += text(&frame == own ? "li class=own" : "li", describe(frame));
  return unless_empty("ol start=0", html);
}

// Always five children, so that the style sheet can line them up with the other side's.
std::string side(std::string_view tag, std::string_view title, const Side& side,
                 const std::vector<ByteRow>& rows) {
  const std::string call = side.call.empty() ? text("p", "No call") : text("pre", side.call);
  return wrap(tag,
              text("h3", title) + wrap("div", call + facts(facts_of(side))) +
                  wrap("div", titled("Bytes", bytes(rows))) +
                  wrap("div", titled("Backtrace", backtrace(side.backtrace))) +
                  wrap("div", titled("Registers", facts(side.registers, "dl class=registers"))));
}

std::string table(std::initializer_list<std::string_view> columns, const std::string& rows) {
  std::string head;
  for (const std::string_view column : columns) head += text("th", column);
  return rows.empty() ? "" : wrap("table", wrap("tr", head) + rows);
}

std::string history(const Report& report) {
  std::string rows;
  for (const auto& [call, result, descriptor] : report.history)
    rows += wrap("tr", text("td", call) + text("td", result) + text("td", descriptor));
  return table({"Call", "Result", "Descriptor"}, rows);
}

std::string badge(const Report& report) {
  const std::string_view severity = severity_of(report).name;
  return severity.empty() ? text("span class=kind", report.kind)
                          : text("span class='kind " + std::string(severity) + "'", severity);
}

std::string origin(const Report& report) {
  std::string html;
  for (const auto& [action, frames] : report.triage.origin)
    html += wrap("section", titled("The bytes were " + action + " in", backtrace(frames)));
  return unless_empty("div class=pair", html);
}

std::string output(const Report& report) {
  return unless_empty(
      "div class=pair",
      unless_empty("section", titled("End of stdout", block(report.triage.standard_output))) +
          unless_empty("section", titled("End of stderr", block(report.triage.standard_error))));
}

std::string article(const Group& group, int number) {
  const Report& report = group.report;
  const ByteDiff diff = diff_of(report);
  std::string html = wrap(
      "h2", badge(report) + " " +
                escape_html(report.is_from_triage() ? report.triage.bug : headline_of(report)));
  if (report.is_from_triage()) html += text("p class=reason", headline_of(report));
  if (!report.message.empty()) html += text("p", report.message);
  if (const std::string hint = hint_of(report); !hint.empty()) html += text("p class=hint", hint);
  html += facts(facts_of(group));
  if (!report.triage.reproduce.empty())
    html += titled("To reproduce it", text("pre class=command", report.triage.reproduce));
  html += origin(report);
  html += wrap("div class='pair sides'",
               side("section class=leader", "Leader", report.leader, diff.leader) +
                   (report.involves_follower()
                        ? side("section class=follower", "Follower", report.follower, diff.follower)
                        : ""));
  html += titled("Sanitizer", block(report.sanitizer));
  html += output(report);
  const std::string input = facts(facts_of(report.input)) + bytes(rows_of(report.input));
  html += unless_empty(
      "div class=pair",
      unless_empty("section", titled("Input", input)) +
          unless_empty("section", titled("Last calls, oldest first", history(report))));
  html += titled("Build ids", facts(report.build_ids, "dl class=builds"));
  html += titled("A rule, if this difference is expected", block(report.rule));
  html += titled("A quirk, if this is harmless", block(report.quirk));
  return unless_empty("article id=r" + std::to_string(number), html);
}

std::string index(const Collection& collection) {
  std::string rows;
  int number = 0;
  for (const auto& [report, files, count] : collection.groups) {
    const Frame* frame = own_frame(report);
    const std::string link = text("a href=#r" + std::to_string(++number), report.signature);
    const std::string where = text("td", frame != nullptr ? describe(*frame) : "");
    rows += collection.input_count
                ? wrap("tr", wrap("td", badge(report)) + text("td", report.triage.bug) + where +
                                 text("td", std::to_string(count)) + wrap("td", link))
                : wrap("tr", text("td", std::to_string(count)) + wrap("td", link) +
                                 text("td", report.kind) + text("td", report.hint) + where);
  }
  return unless_empty("nav", collection.input_count
                                 ? table({"Severity", "Bug", "Where", "Inputs", "Signature"}, rows)
                                 : table({"Count", "Signature", "Kind", "Hint", "Where"}, rows));
}

}  // namespace

std::string format_html(const Collection& collection) {
  std::string body = text("h1", collection.input_count ? "mvx findings"
                                : collection.is_folder ? "mvx reports"
                                                       : "mvx report");
  if (collection.is_folder) body += text("p", summary_of(collection)) + index(collection);
  if (!collection.errors.empty())
    body += wrap("aside", text("h3", "Damaged files") + block(collection.errors));
  int number = 0;
  for (const Group& group : collection.groups) body += article(group, ++number);
  return std::string(kHead) + text("title", "mvx: " + collection.path) + wrap("style", kPageStyle) +
         "\n</head>\n" + wrap("body", body) + "\n</html>\n";
}

}  // namespace mvx::view
