// What the monitor and the coordinator share for tracing, fault injection and flow policies.
#pragma once

#include <sys/types.h>

#include <array>
#include <bitset>
#include <compare>
#include <csignal>
#include <cstdint>

#include "variants/protocol/record.h"

namespace protocol {

// The tools know calls by the program's own number. All that are too large count as this one.
inline constexpr std::uint32_t kOtherCall = 509;
inline constexpr std::size_t kCallCount = 512;
using CallSet = std::bitset<kCallCount>;

struct Tracing {
  bool is_on = false;
  bool wants_time = false;
  bool wants_memory = false;
  bool wants_counter = false;  // RDTSC and RDTSCP.
  // Of outgoing and incoming data. Arrays of strings and of iovecs have this many items at most.
  std::uint32_t data_limit = 0;
  CallSet calls;
};

// The bodies of the tracer's notes. Each of these three is about the kMemory notes before it.
struct Stamp {
  std::uint64_t order;  // Among all threads.
  std::int64_t time;    // Of CLOCK_REALTIME, in nanoseconds, if it is wanted.
};

struct TracedCall {
  Stamp stamp;
  Entry entry;
  pid_t tid;
  pid_t pid;
  std::uint64_t from_vdso;
};

// A call that does not return has none. The result may be -512 if a signal has cut the call short
// and it may be made again, or -513 if it had not started and is certain to be.
struct TracedReturn {
  Stamp stamp;
  std::int64_t result;
  std::uint64_t is_injected;
};

// A handler is about to run, or a fault to kill the process.
struct TracedSignal {
  Stamp stamp;
  siginfo_t info;
  pid_t tid;
  std::uint32_t is_fatal;
};

struct Injection {
  std::array<std::uint8_t, kCallCount> errors{};  // By call. 0 if it is not affected.
  std::uint64_t first = 1;                        // The occurrences that may fail.
  std::uint64_t last = UINT64_MAX;
  std::uint64_t threshold = UINT64_MAX;  // Its share of that is the rate.
};

inline constexpr std::size_t kMaxInjections = 16;

struct Injections {
  std::uint32_t count = 0;
  std::uint64_t seed = 0;
  std::array<Injection, kMaxInjections> rules;
};

// A thread's state is its last call, or one of these.
inline constexpr std::uint16_t kProgramStart = 510;
inline constexpr std::uint16_t kHandlerStart = 511;

// The coordinator numbers the builds of files with code. This one stands for code from no file.
inline constexpr std::uint32_t kGeneratedCode = 0;

struct FlowSite {
  std::uint32_t call;
  std::uint32_t build;
  std::uint64_t offset;  // Of the instruction, in the file. 0 in generated code.

  auto operator<=>(const FlowSite&) const = default;
};

// One executable's policy, in a file from the coordinator. `site_count` sorted FlowSites follow.
struct FlowTable {
  std::array<CallSet, kCallCount> transitions;  // By state.
  std::uint64_t site_count;
};

struct FlowSettings {
  enum class Mode : std::uint8_t { kOff, kLearn, kReport, kStop };

  Mode mode = Mode::kOff;
  bool checks_order = true;
  bool checks_sites = true;
};

// A call that the table does not allow.
struct FlowStep {
  std::uint32_t executable;  // Its build.
  std::uint16_t state;
  bool is_new_order;
  bool is_new_site;
  FlowSite site;
};

struct Tools {
  bool has_any() const {
    return has_plugins || tracing.is_on || injections.count != 0 ||
           flow.mode != FlowSettings::Mode::kOff;
  }

  bool has_plugins = false;
  FlowSettings flow;
  Tracing tracing;
  Injections injections;
};

}  // namespace protocol
