// What the formats say about a report, so that they all say the same.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mvx/view/report.h"

namespace mvx::view {

struct Kind {
  std::string_view name;
  std::string_view meaning;
};

inline constexpr Kind kKinds[] = {
    {"call", "The follower made another call"},
    {"arguments", "The follower made the same call with other arguments"},
    {"data", "The follower would have sent or stored other bytes"},
    {"crash", "One variant crashed and the other did not"},
    {"exit", "The variants did not exit alike"},
    {"stall", "The follower held up the leader for too long"},
    {"hang", "The program did not finish in time"},
    {"flow", "A call broke the syscall-flow policy"},
    {"unsupported", "The program did something that mvx cannot replicate"},
};

struct Severity {
  std::string_view name;
  int rank;  // The worst has the lowest.
  std::string_view sarif_level;
  std::string_view score;  // On the scale of CVSS, by which code scanning sorts alerts.
};
// Its name is empty for a report without one, or with one that this version does not know.
Severity severity_of(const Report& report);

std::string meaning_of(std::string_view kind);
// The reason for its severity, or else the meaning of its kind.
std::string headline_of(const Report& report);
std::string hint_of(const Report& report);

// Such as "3 reports with 2 signatures in PATH".
std::string summary_of(const Collection& collection);

// These leave out what the report lacks.
std::vector<Fact> facts_of(const Group& group);
std::vector<Fact> facts_of(const Side& side);
std::vector<Fact> facts_of(const Input& input);

// The file and line, or else the module and offset.
std::string place_of(const Frame& frame);
// The function and its place.
std::string describe(const Frame& frame);

// The innermost frame outside the C library and other runtimes, or null.
const Frame* own_frame(const std::vector<Frame>& backtrace);
// The one that triage has blamed, or else that of the side that went wrong.
const Frame* own_frame(const Report& report);

}  // namespace mvx::view
