#include <algorithm>

#include "mvx/view/byte_rows.h"
#include "mvx/view/description.h"
#include "mvx/view/formats.h"

namespace mvx::view {
namespace {

// Parameters of the terminal's SGR sequence.
constexpr const char* kBold = "1";
constexpr const char* kFaint = "2";
constexpr const char* kAlarm = "1;31";
constexpr const char* kHint = "33";
constexpr const char* kLeader = "1;36";
constexpr const char* kFollower = "1;35";

std::string pad(std::string text, std::size_t width) {
  text.resize(std::max(text.size(), width), ' ');
  return text;
}

class Printer {
 public:
  explicit Printer(bool coloured) : coloured_(coloured) {}

  std::string print(const Collection& collection) {
    if (collection.is_folder) index(collection);
    for (const Group& group : collection.groups) {
      if (collection.is_folder) line("\n" + paint(kFaint, std::string(80, '-')));
      report(group);
    }
    return std::move(text_);
  }

 private:
  std::string paint(const char* style, const std::string& text) const {
    return coloured_ ? std::string("\x1b[") + style + "m" + text + "\x1b[0m" : text;
  }

  void line(std::string_view text) {
    text_ += text.substr(0, text.find_last_not_of(' ') + 1);
    text_ += '\n';
  }

  void heading(const std::string& title, const char* style = kBold) {
    line("");
    line(paint(style, title));
  }

  void index(const Collection& collection) {
    line(paint(kBold, summary_of(collection)));
    if (collection.groups.empty()) return;
    const bool is_ranked = collection.input_count.has_value();
    line(is_ranked ? "\nCOUNT  SIGNATURE  SEVERITY     WHERE"
                   : "\nCOUNT  SIGNATURE  KIND         WHERE");
    for (const auto& [report, files, count] : collection.groups) {
      const Frame* frame = own_frame(report);
      line(pad(std::to_string(count), 6) + " " + pad(report.signature, 10) + " " +
           pad(is_ranked ? report.triage.severity : report.kind, 12) + " " +
           (frame != nullptr ? describe(*frame) : ""));
    }
  }

  void facts(const std::vector<Fact>& list) {
    for (const auto& [name, value] : list) line("  " + paint(kFaint, pad(name, 12)) + value);
  }

  void backtrace(const std::vector<Frame>& frames) {
    int depth = 0;
    for (const Frame& frame : frames) {
      line("  #" + pad(std::to_string(depth++), 2) + " " +
           (&frame == own_frame(frames) ? paint(kBold, describe(frame)) : describe(frame)));
    }
  }

  void side(const std::string& title, const char* style, const Side& side) {
    heading(title, style);
    if (!side.call.empty()) line("  " + side.call);
    if (side.call.empty() && side.signal.empty()) line("  no call");
    facts(facts_of(side));
    backtrace(side.backtrace);
    constexpr std::size_t kColumns = 3;
    for (std::size_t first = 0; first < side.registers.size(); first += kColumns) {
      std::string row;
      for (std::size_t i = first; i < std::min(first + kColumns, side.registers.size()); ++i) {
        const auto& [name, value] = side.registers[i];
        row += "  " + paint(kFaint, pad(name, 6)) + " " + pad(value, 18);
      }
      line(row);
    }
  }

  void byte_row(const ByteRow& row, const std::string& label, const char* style) {
    std::string text = "  " + paint(kFaint, row.offset) + label;
    for (const Span& span : row.spans) text += span.differs ? paint(style, span.text) : span.text;
    line(text);
  }

  void diff(const ByteDiff& diff) {
    if (diff.leader.empty()) return;
    heading("Bytes");
    for (std::size_t i = 0; i < diff.leader.size(); ++i) {
      const ByteRow& row = diff.leader[i];
      if (!row.differs()) {
        byte_row(row, " both    ", kBold);
        continue;
      }
      byte_row(row, " leader  ", kLeader);
      byte_row(diff.follower[i], " follower", kFollower);
      std::string marks(row.offset.size() + sizeof "  follower", ' ');
      for (const Span& span : row.spans) marks.append(span.text.size(), span.differs ? '^' : ' ');
      line(paint(kAlarm, marks.substr(0, marks.rfind('^') + 1)));
    }
  }

  void input(const Input& input) {
    const std::vector<Fact> list = facts_of(input);
    const std::vector<ByteRow> rows = rows_of(input);
    if (!list.empty() || !rows.empty()) heading("Input");
    facts(list);
    for (const ByteRow& row : rows) byte_row(row, "", kBold);
  }

  // Indented, so that no line of a report can pass for one of mvx's.
  void block(const std::string& title, const std::vector<std::string>& lines) {
    if (!lines.empty()) heading(title);
    for (const std::string& text : lines) line("  " + text);
  }

  void report(const Group& group) {
    const Report& report = group.report;
    const Triage& triage = report.triage;
    const std::string label =
        report.is_from_triage() ? triage.severity + ": " + triage.bug : report.kind;
    line(paint(kAlarm, "[" + label + "]") + " " + paint(kBold, headline_of(report)));
    if (!report.message.empty()) line("  " + report.message);
    line("");
    facts(facts_of(group));
    if (const std::string hint = hint_of(report); !hint.empty())
      block("Hint", {paint(kHint, hint)});
    if (!triage.reproduce.empty()) block("To reproduce it", {triage.reproduce});
    for (const auto& [action, frames] : triage.origin) {
      heading("The bytes were " + action + " in");
      backtrace(frames);
    }
    side("Leader", kLeader, report.leader);
    if (report.involves_follower()) side("Follower", kFollower, report.follower);
    diff(diff_of(report));
    block("Sanitizer", report.sanitizer);
    block("End of stdout", triage.standard_output);
    block("End of stderr", triage.standard_error);
    input(report.input);
    if (!report.history.empty()) heading("Last calls, oldest first");
    for (const auto& [call, result, descriptor] : report.history) {
      line("  " + pad(call, 16) + " = " + pad(result, 8) +
           (descriptor.empty() ? "" : paint(kFaint, " on " + descriptor)));
    }
    if (!report.build_ids.empty()) heading("Build ids");
    for (const auto& [module, id] : report.build_ids)
      line("  " + id + "  " + paint(kFaint, module));
    block("If this is expected, add to the file for --rules", report.rule);
    block("If this is harmless, add to the file for --quirks", report.quirk);
  }

  bool coloured_;
  std::string text_;
};

}  // namespace

std::string format_text(const Collection& collection, bool coloured) {
  return Printer(coloured).print(collection);
}

}  // namespace mvx::view
