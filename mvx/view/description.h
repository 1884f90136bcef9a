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
    {"flow", "A call broke the syscall-flow policy"},
    {"unsupported", "The program did something that mvx cannot replicate"},
};

std::string meaning_of(std::string_view kind);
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
const Frame* own_frame(const Side& side);
// That of the side that went wrong, if it has one.
const Frame* own_frame(const Report& report);

}  // namespace mvx::view
