// What has happened in a thread, and the formats in which that can be written.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "mvx/options/options.h"
#include "mvx/trace/text.h"

namespace mvx::trace {

inline constexpr int kUnknownStatus = -1;

struct Event {
  // Each has a text, unless only counts are wanted.
  enum class Type : std::uint8_t {
    kCall,    // The arguments up to the first output.
    kReturn,  // The other arguments, and from `result_at` on, the result.
    kCutOff,  // The call will never return.
    kSignal,  // The siginfo. `value` is the signal.
    kEnd,     // `value` is a status as from wait, or kUnknownStatus.
  };

  Type type = Type::kCall;
  bool is_first = false;  // Of its thread.
  bool from_vdso = false;
  bool is_injected = false;
  bool has_outputs = false;
  pid_t tid = 0;
  pid_t pid = 0;
  std::uint32_t result_at = 0;
  std::uint64_t number = 0;
  std::int64_t value = 0;
  std::int64_t time = 0;
  std::int64_t duration = 0;
};

// Gets the events of all threads, in order.
class Format {
 public:
  virtual ~Format() = default;

  virtual void add(const Event& event, std::string_view text) = 0;
  virtual void finish() {}
};

// No printed argument contains this.
inline constexpr std::string_view kJsonSeparator = "\n";

std::unique_ptr<Format> make_lines(Text& out, const TraceOptions& options);
std::unique_ptr<Format> make_json_lines(Text& out);
std::unique_ptr<Format> make_counts(Text& out, bool as_json);

}  // namespace mvx::trace
