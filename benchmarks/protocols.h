// What a client says next, given the reply to its last request, or "" if it has made none.
// The functions return nothing while the reply is incomplete, and throw NoResult if it is wrong.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mvx::bench {

using Protocol = std::optional<std::string> (*)(std::string_view reply);

// Sets a value once and then gets it.
std::optional<std::string> NextMemcachedRequest(std::string_view reply);

// Puts a job, reserves one and deletes that.
std::optional<std::string> NextBeanstalkdRequest(std::string_view reply);

}  // namespace mvx::bench
