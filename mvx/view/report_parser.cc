#include "mvx/view/report_parser.h"

#include <filesystem>

#include "mvx/base/json.h"
#include "mvx/base/text.h"
#include "mvx/view/escape.h"

namespace mvx::view {
namespace {

constexpr std::uint64_t kFormat = 1;

// A value that may be absent, with its name for when it has the wrong type. Null counts as absent.
class Field {
 public:
  Field(const Json* value, std::string name)
      : value_(value != nullptr && !value->is_null() ? value : nullptr), name_(std::move(name)) {}

  bool present() const { return value_ != nullptr; }
  bool is_object() const { return present() && value_->is_object(); }
  bool is_string() const { return present() && value_->is_string(); }

  [[noreturn]] void refuse(const char* problem) const { throw Error(name_ + " " + problem); }

  const Field& required() const {
    if (!present()) refuse("is missing");
    return *this;
  }

  Field operator[](const std::string& key) const {
    const std::string name = name_.empty() ? key : name_ + "." + key;
    if (!present()) return {nullptr, name};
    if (!is_object()) refuse("is not an object");
    const auto found = value_->find(key);
    return {found == value_->end() ? nullptr : &*found, name};
  }

  std::vector<Field> items() const {
    std::vector<Field> items;
    if (!present()) return items;
    if (!value_->is_array()) refuse("is not a list");
    for (const Json& item : *value_)
      items.emplace_back(&item, name_ + "[" + std::to_string(items.size()) + "]");
    return items;
  }

  std::vector<Fact> facts() const {
    std::vector<Fact> facts;
    if (!present()) return facts;
    if (!is_object()) refuse("is not an object");
    for (auto item = value_->begin(); item != value_->end(); ++item) {
      const std::string key = printable(item.key());
      facts.push_back({key, Field(&*item, name_ + "." + key).address()});
    }
    return facts;
  }

  std::string raw() const {
    if (!present()) return "";
    if (!is_string()) refuse("is not a string");
    return value_->get_ref<const std::string&>();
  }

  std::string text() const { return printable(raw()); }

  // The default limit leaves room to add a size.
  std::optional<std::uint64_t> number(std::uint64_t limit = INT64_MAX) const {
    if (!present()) return std::nullopt;
    if (!value_->is_number()) refuse("is not a number");
    if (!value_->is_number_unsigned() || value_->get<std::uint64_t>() > limit)
      refuse("is out of range");
    return value_->get<std::uint64_t>();
  }

  // A string, or any 64-bit integer in decimal.
  std::string scalar() const {
    if (!present() || is_string()) return text();
    if (value_->is_number_integer() && !value_->is_number_unsigned())
      return std::to_string(value_->get<std::int64_t>());
    return std::to_string(*number(UINT64_MAX));
  }

  std::string address() const {
    return !present() || is_string() ? text() : to_hex(*number(UINT64_MAX)).insert(0, "0x");
  }

 private:
  const Json* value_;
  std::string name_;
};

std::string with_remark(const std::string& text, const std::string& remark) {
  return text.empty() || remark.empty() ? text + remark : text + " (" + remark + ")";
}

std::string descriptor_of(const Field& field) {
  return field.is_object() ? with_remark(field["number"].scalar(), field["name"].text())
                           : field.scalar();
}

Excerpt excerpt_of(const Field& field) {
  Excerpt excerpt{field["offset"].number().value_or(0), "", field["text"].text()};
  const std::string hex = field["hex"].raw();
  if (hex.size() % 2 != 0) field["hex"].refuse("has an odd number of digits");
  const std::optional<std::string> bytes = hex_to_bytes(hex);
  if (!bytes) field["hex"].refuse("is not hexadecimal");
  excerpt.bytes = *bytes;
  return excerpt;
}

Frame frame_of(const Field& field) {
  Frame frame;
  frame.function = field["function"].text();
  frame.file = field["file"].text();
  frame.line = field["line"].number(INT32_MAX).value_or(0);
  frame.module = field["module"].text();
  frame.offset = field[field["offset"].present() ? "offset" : "address"].address();
  frame.raw_path = field[frame.file.empty() ? "module" : "file"].raw();
  return frame;
}

std::string call_of(const Field& side) {
  const std::string name = side["call"].text();
  std::string arguments;
  for (const Field& argument : side["args"].items()) {
    if (!arguments.empty()) arguments += ", ";
    arguments += argument.present() ? argument.scalar() : "_";
  }
  if (std::string decoded = side["decoded"].text(); !decoded.empty()) return decoded;
  return arguments.empty() ? name : name + "(" + arguments + ")";
}

std::vector<Frame> backtrace_of(const Field& field) {
  std::vector<Frame> frames;
  for (const Field& frame : field.items()) frames.push_back(frame_of(frame));
  return frames;
}

std::string command_of(const Field& field) {
  std::string line;
  for (const Field& word : field.items())
    line += (line.empty() ? "" : " ") + shell_word(word.raw());
  return line;
}

Triage triage_of(const Field& root) {
  Triage triage;
  triage.bug = root["bug"].text();
  triage.severity = root["severity"].text();
  triage.reason = root["reason"].text();
  if (root["culprit"].present()) triage.culprit = frame_of(root["culprit"]);
  for (const Field& step : root["origin"].items())
    triage.origin.push_back({step["action"].text(), backtrace_of(step["backtrace"])});
  triage.input_path = root["input_file"]["path"].text();
  // Escaping would change what it does. mvx writes it in plain ASCII.
  const std::string command = root["reproduce"].raw();
  triage.reproduce = mvx::printable(command) == command ? command : root["reproduce"].text();
  triage.standard_output = printable_lines(root["stdout"].raw());
  triage.standard_error = printable_lines(root["stderr"].raw());
  return triage;
}

Side side_of(const Field& field) {
  Side side;
  side.call = call_of(field);
  side.descriptor = descriptor_of(field["descriptor"]);
  side.signal = with_remark(field["signal_name"].text(), field["signal"].scalar());
  side.instruction = field["instruction"].address();
  side.address = field["address"].address();
  side.backtrace = backtrace_of(field["backtrace"]);
  side.registers = field["registers"].facts();
  side.excerpt = excerpt_of(field["excerpt"]);
  return side;
}

Json parse_json(const std::string& text) {
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) throw Error("not JSON: it ends too early");
    const auto line = 1 + std::count(text.data(), text.data() + error.byte - 1, '\n');
    throw Error("not JSON: syntax error in line {}", line);
  } catch (const Json::out_of_range&) {
    throw Error("a number is out of range");
  }
}

void check_format(const Field& root) {
  if (const std::uint64_t format = *root["format"].required().number(); format != kFormat)
    throw Error(
        "format {}{}", format,
        (format > kFormat ? " is newer than this mvx, which reads format 1" : " does not exist"));
}

}  // namespace

TriageList parse_triage_list(const std::string& text) {
  const Json json = parse_json(text);
  if (!json.is_object()) throw Error("not a JSON object");
  const Field root(&json, "");
  check_format(root);
  TriageList list{*root["inputs"].required().number(), {}};
  for (const Field& finding : root["findings"].required().items()) {
    const std::filesystem::path path = finding["report"].required().raw();
    if (path.is_absolute() || std::ranges::count(path, "..") != 0)
      finding["report"].refuse("leads out of the folder");
    list.reports.push_back(path);
  }
  return list;
}

Report parse_report(const std::string& text) {
  const Json json = parse_json(text);
  if (!json.is_object()) throw Error("not a JSON object");
  const Field root(&json, "");
  check_format(root);
  Report report;
  report.kind = root["kind"].required().text();
  report.variant = *root["variant"].required().number(INT32_MAX);
  report.signature = root["signature"].required().text();
  if (report.kind.empty()) throw Error("kind is empty");
  if (report.signature.empty()) throw Error("signature is empty");
  report.count = root["count"].number(std::uint64_t{1} << 48).value_or(1);
  report.message = root["message"].text();
  report.program = root["program"].text();
  report.command = command_of(root["command"]);
  report.folder = root["folder"].text();
  report.build_ids = root["build_ids"].facts();
  report.triage = triage_of(root);
  report.time = root["time"].text();
  report.hint = root["hint"].text();
  report.hint_text = root["hint_text"].text();
  report.sanitizer = printable_lines(root["sanitizer"].raw());
  report.rule = printable_lines(root["rule"].raw());
  report.quirk = printable_lines(root["quirk"].raw());
  report.argument = root["argument"].number();
  report.first_difference = root["first_difference"].number();
  report.leader = side_of(root["leader"]);
  report.follower = side_of(root["follower"]);
  const Field input = root["input"];
  report.input = {descriptor_of(input["descriptor"]), input["source"].text(),
                  input["size"].scalar(), excerpt_of(input)};
  for (const Field& past : root["history"].items()) {
    report.history.push_back(
        {past["call"].text(), past["result"].scalar(), descriptor_of(past["descriptor"])});
  }
  report.json = to_text(json);
  return report;
}

}  // namespace mvx::view
