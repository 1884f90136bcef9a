#include "mvx/report/sanitizer_text.h"

#include <algorithm>

namespace mvx {
namespace {

constexpr std::size_t kLongestSummary = 400;
constexpr std::string_view kRuntimeError = "runtime error: ";
constexpr auto kNowhere = std::string_view::npos;

std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == kNowhere ? "" : text.substr(at + marker.size());
}

std::string_view before_any(std::string_view text, std::string_view characters) {
  return text.substr(0, text.find_first_of(characters));
}

}  // namespace

std::string_view sanitizer_summary(std::string_view text) {
  std::string_view start = after(text, "SUMMARY: ");
  // UBSan's summary says no more than "undefined-behavior".
  if (const std::size_t at = text.find(kRuntimeError);
      at != kNowhere && (start.empty() || start.starts_with("Undefined"))) {
    start = text.substr(text.rfind('\n', at) + 1);
  }
  if (start.empty()) start = after(text, "ERROR: ");
  if (start.empty()) start = after(text, "WARNING: ");
  if (start.empty()) start = text.substr(std::min(text.find_first_not_of('\n'), text.size()));
  return before_any(start, "\n").substr(0, kLongestSummary);
}

std::string_view sanitizer_report_in(std::string_view output) {
  const std::size_t at = std::min(output.find("Sanitizer: "), output.find(kRuntimeError));
  return at == kNowhere ? "" : output.substr(output.rfind('\n', at) + 1);
}

std::string_view sanitizer_bug_type(std::string_view text) {
  const std::string_view summary = sanitizer_summary(text);
  const std::string_view error = after(summary, kRuntimeError);
  const std::string_view type = error.empty()
                                    ? before_any(after(summary, "Sanitizer: "), " 0123456789")
                                    : before_any(error, ":'-0123456789");
  return type.substr(0, type.find_last_not_of(' ') + 1);
}

}  // namespace mvx
