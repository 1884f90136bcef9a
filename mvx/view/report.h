// Reports as the formats see them. What is absent is empty. Unless its comment says otherwise, a
// string has been through `printable`, so it is safe in a terminal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mvx::view {

struct Frame {
  std::string function;
  std::string file;
  std::uint64_t line = 0;
  std::string module;
  std::string offset;
  // The file or else the module, unescaped.
  std::string raw_path;
};

struct Excerpt {
  std::uint64_t offset = 0;
  // Unescaped.
  std::string bytes;
  std::string text;
};

struct Fact {
  std::string name;
  std::string value;
};

struct Side {
  std::string call;
  std::string descriptor;
  std::string signal;
  std::string instruction;
  std::string address;
  std::vector<Frame> backtrace;
  std::vector<Fact> registers;
  Excerpt excerpt;
};

struct Input {
  std::string descriptor;
  std::string source;
  std::string size;
  Excerpt excerpt;
};

struct PastCall {
  std::string call;
  std::string result;
  std::string descriptor;
};

// A place that the differing bytes have passed through.
struct Step {
  std::string action;
  std::vector<Frame> backtrace;
};

// What `mvx triage` adds to a report.
struct Triage {
  std::string bug;
  std::string severity;
  std::string reason;
  std::optional<Frame> culprit;
  std::vector<Step> origin;
  std::string input_path;
  std::string reproduce;
  std::vector<std::string> standard_output;
  std::vector<std::string> standard_error;
};

struct Report {
  bool is_from_triage() const { return !triage.severity.empty(); }
  // In triage, variant 0 stands for what has happened to the program itself.
  bool is_shared() const { return is_from_triage() && variant == 0; }
  bool involves_follower() const {
    return kind != "flow" && !(is_shared() && follower.signal.empty());
  }

  std::string kind;
  std::uint64_t variant = 0;
  std::uint64_t count = 1;  // How many occurrences it stands for.
  std::string signature;
  std::string message;
  std::string program;
  std::string command;
  std::string folder;
  std::vector<Fact> build_ids;
  std::string time;
  std::string hint;
  std::string hint_text;
  std::vector<std::string> sanitizer;
  std::vector<std::string> rule;
  std::vector<std::string> quirk;
  std::optional<std::uint64_t> argument;
  std::optional<std::uint64_t> first_difference;
  Side leader;
  Side follower;
  Input input;
  std::vector<PastCall> history;
  Triage triage;
  // The whole file as ASCII, with any keys that this version does not know.
  std::string json;
};

// The reports with one signature.
struct Group {
  // That of the first file.
  Report report;
  // Unescaped.
  std::vector<std::string> files;
  std::uint64_t count = 0;  // Of the occurrences that they stand for.
};

struct Collection {
  std::string path;
  bool is_folder = false;
  // The folder is that of a triage, and this says how many inputs that has run.
  std::optional<std::uint64_t> input_count;
  // The worst first, as far as there are severities, and then the most frequent.
  std::vector<Group> groups;
  // A line for each damaged file.
  std::vector<std::string> errors;
};

}  // namespace mvx::view
