#include "mvx/suggest/cause.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "mvx/base/text.h"

namespace mvx::suggest {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";

constexpr std::string_view kVersionLabels[] = {"version", "ver", "release", "server", "agent"};
constexpr std::string_view kBuildLabels[] = {"build",    "built", "buildid",  "compiled",
                                             "released", "git",   "revision", "commit"};
constexpr std::string_view kPidLabels[] = {"pid", "ppid", "tid"};
constexpr std::string_view kTimeLabels[] = {"time",    "timestamp", "uptime",   "clock",   "now",
                                            "elapsed", "took",      "duration", "latency", "usec",
                                            "msec",    "nsec",      "ms",       "us"};
// What a server says about itself. "count" and "total" are as likely to be what it was asked for.
constexpr std::string_view kCounterLabels[] = {
    "counter",       "memory",      "mem",       "rss",    "heap",     "allocated", "allocator",
    "fragmentation", "cpu",         "cycles",    "faults", "requests", "hits",      "misses",
    "calls",         "connections", "processed", "served", "events",   "ops"};
constexpr std::string_view kCalendar[] = {"jan", "feb", "mar", "apr", "may", "jun", "jul",
                                          "aug", "sep", "oct", "nov", "dec", "mon", "tue",
                                          "wed", "thu", "fri", "sat", "sun"};

bool has_digit(std::string_view word) { return word.find_first_of(kDigits) != std::string::npos; }
bool is_one_of(std::string_view word, Words words) { return std::ranges::count(words, word) != 0; }

bool consists_of(std::string_view word, std::string_view bytes) {
  return !word.empty() && word.find_first_not_of(bytes) == std::string::npos;
}

// With `#` for each run of digits, and in lower case.
std::string shape_of(std::string_view text) {
  std::string shape;
  for (const char byte : lower_case(text)) {
    const bool is_digit = kDigits.find(byte) != std::string::npos;
    if (!is_digit || !shape.ends_with('#')) shape += is_digit ? '#' : byte;
  }
  return shape;
}

bool has_shape(std::string_view text, const char* glob) {
  return fnmatch(glob, shape_of(text).c_str(), 0) == 0;
}

// The runs of letters in what the value is called: the word before it on its line, the one before
// that if only a space parts them, and the letters that the value starts with in both builds.
class Label {
 public:
  explicit Label(const Sample& sample) {
    const std::string_view line =
        std::string_view(sample.before).substr(sample.before.rfind('\n') + 1);
    const std::vector<std::string_view> words = words_of(line);
    if (!words.empty()) add(words.back());
    if (words.size() > 1) {
      const std::string_view earlier = words[words.size() - 2];
      if (earlier.end() + 1 == words.back().begin() && *earlier.end() == ' ' && !has_digit(earlier))
        add(earlier);
    }
    add({sample.leaders.begin(), std::ranges::mismatch(sample.leaders, sample.followers).in1});
  }

  bool has(Words wanted) const {
    return std::ranges::any_of(parts_,
                               [&](const std::string& part) { return is_one_of(part, wanted); });
  }

 private:
  void add(std::string_view word) {
    const std::string lower = lower_case(word);
    for (std::size_t at = lower.find_first_of(kLetters); at != std::string::npos;) {
      const std::size_t end = lower.find_first_not_of(kLetters, at);
      parts_.insert(lower.substr(at, end - at));
      at = lower.find_first_of(kLetters, end);
    }
  }

  std::set<std::string> parts_;
};

bool both(const Sample& sample, auto holds) {
  return holds(std::string_view(sample.leaders)) && holds(std::string_view(sample.followers));
}

// An IPv4 address has four parts, a decimal fraction two, and a date a year.
bool is_surely_version(std::string_view text) {
  const auto is_year = [](std::string_view part) {
    return part.size() == 4 && consists_of(part, kDigits);
  };
  return has_shape(text, "*deb#u#*") ||
         (has_shape(text, "*#.#.#*") && shape_of(text) != "#.#.#.#" &&
          !has_shape(text, "#.#.#.#:#") && !is_year(text.substr(0, text.find('.'))) &&
          !is_year(text.substr(text.rfind('.') + 1)));
}

bool is_version(const Sample& sample, const Label& label) {
  constexpr std::size_t kShortestAsNumber = 5;  // As in 150018.
  const bool follows_product = has_shape(sample.before, "*[a-z]/");
  const bool is_labelled = label.has(kVersionLabels);
  return both(sample, [&](std::string_view text) {
    if (words_of(text).size() != 1) return false;
    return is_surely_version(text) ||
           (has_shape(text, "*#.#*") && !has_shape(text, "#.#.#.#*") &&
            (is_labelled || follows_product || has_shape(text, "v#*"))) ||
           (label.has(std::span(kVersionLabels).first<1>()) && consists_of(text, kDigits) &&
            text.size() >= kShortestAsNumber);
  });
}

bool is_date(std::string_view text) {
  constexpr std::size_t kShortest = 8;  // As in 20250131.
  return text.size() >= kShortest && has_digit(text) &&
         std::ranges::all_of(words_of(text), [](std::string_view word) {
           return consists_of(word, "0123456789:-./TZ") || is_one_of(lower_case(word), kCalendar);
         });
}

std::optional<double> seconds_in_clock(std::string_view text) {
  std::tm parts{};
  const std::string clock(text.substr(std::max(text.find(':'), std::size_t{2}) - 2));
  if (strptime(clock.c_str(), "%H:%M:%S", &parts) == nullptr) return std::nullopt;
  return (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec;
}

// The builds share their clocks, but one may have read them a moment later. A date that is off by
// more is a changed answer.
bool are_same_moment(const Sample& sample) {
  constexpr double kMoment = 2;
  if (!both(sample, [](std::string_view text) { return has_shape(text, "*#:#:#*"); })) return false;
  const auto day = [](const std::string& text) {
    return text.substr(0, std::max(text.find(':'), std::size_t{2}) - 2);
  };
  const std::optional<double> one = seconds_in_clock(sample.leaders);
  const std::optional<double> other = seconds_in_clock(sample.followers);
  return one && other && std::abs(*one - *other) <= kMoment &&
         day(sample.leaders) == day(sample.followers);
}

// It has changed by just as much as what follows it.
bool is_length(const Sample& sample) {
  const auto value_of = [](const std::string& text) -> std::optional<std::int64_t> {
    if (text.size() == 1 && !protocol::is_text(text)) return static_cast<unsigned char>(text[0]);
    return parse_number<std::uint32_t>(text);
  };
  const auto leaders = value_of(sample.leaders);
  const auto followers = value_of(sample.followers);
  return leaders && followers &&
         ((sample.growth != 0 && *followers - *leaders == sample.growth) ||
          lower_case(sample.before).ends_with("content-length: "));
}

}  // namespace

Cause find_cause(const Sample& sample, const Stream& stream) {
  if (is_length(sample)) return Cause::kLength;
  const auto is_address = [](std::string_view text) {
    return text.find("0x") != std::string::npos;
  };
  if (sample.is_cut || !both(sample, protocol::is_text) || both(sample, is_address))
    return Cause::kUnknown;
  const Label label(sample);
  if (sample.starts_known_version || is_version(sample, label)) return Cause::kVersion;
  if (label.has(kBuildLabels)) {
    constexpr std::size_t kShortestId = 6;
    if (both(sample, [](std::string_view text) {
          return consists_of(lower_case(text), "0123456789abcdef-") && text.size() >= kShortestId;
        }))
      return Cause::kBuildId;
    if (both(sample, is_date)) return Cause::kBuildDate;
  }
  if (are_same_moment(sample)) return Cause::kTime;
  if (both(sample, is_quantity)) {
    if (label.has(kPidLabels)) return Cause::kPid;
    if (label.has(kTimeLabels)) return Cause::kTime;
    if (label.has(kCounterLabels)) return Cause::kCounter;
  }
  const auto is_number = [](std::string_view text) { return is_quantity(text) || is_date(text); };
  return is_log(stream) && both(sample, is_number) ? Cause::kNumberInLog : Cause::kUnknown;
}

std::string_view name_of(Cause cause) {
  constexpr std::string_view kNames[] = {"what looks like a changed answer",
                                         "a version",
                                         "a build id",
                                         "the date of a build",
                                         "a pid",
                                         "a time",
                                         "a counter",
                                         "the length of what follows",
                                         "a number in a log"};
  return kNames[static_cast<int>(cause)];
}

bool is_quantity(std::string_view text) {
  constexpr std::size_t kLongestUnit = 2;
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::size_t end = text.find_last_of(kDigits) + 1;
  return consists_of(text.substr(0, end), "0123456789.") && std::ranges::count(text, '.') <= 1 &&
         text.size() - end <= kLongestUnit;
}

bool is_log(const Stream& stream) {
  if (stream.is_peer) return stream.name == "/dev/log";
  if (stream.name.empty()) return stream.descriptor == STDERR_FILENO;
  return stream.name.starts_with("/var/log/") || stream.name.ends_with(".log") ||
         stream.name.ends_with(".err");
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; protocol::is_in_word(text, end);) ++end;
    if (end != start) words.push_back(text.substr(start, end - start));
  }
  return words;
}

bool is_label(std::string_view word) {
  const std::string lower = lower_case(word);
  return kLetters.find(lower.front()) != std::string::npos && !is_one_of(lower, kCalendar) &&
         !(has_digit(word) && consists_of(lower, "0123456789abcdef-"));
}

}  // namespace mvx::suggest
