// Times as reports and the status give them.
#pragma once

#include <array>
#include <ctime>
#include <string>

namespace mvx {

inline std::string utc_text(std::time_t time, const char* format) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  char text[64];
  return {text, std::strftime(text, sizeof text, format, &parts)};
}

}  // namespace mvx
