// `--inject`: its syntax, and the log.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "variants/protocol/messages.h"

namespace mvx {

// WHAT[:error=ERRNO][:when=N[+]][:rate=P]. Throws if it is malformed.
protocol::Injection parse_injection(const std::string& text);

class Injector {
 public:
  Injector(const std::vector<std::string>& specs, std::optional<std::uint64_t> seed,
           protocol::Injections& shared);

  void log(const protocol::Message& message);

  bool is_on() const { return !specs_.empty(); }
  std::uint64_t seed() const { return shared_.seed; }
  std::uint64_t count() const { return count_; }

 private:
  std::vector<std::string> specs_;
  protocol::Injections& shared_;
  std::uint64_t count_ = 0;
};

}  // namespace mvx
