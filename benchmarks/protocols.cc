#include "benchmarks/protocols.h"

#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

constexpr size_t kValueBytes = 256;
constexpr std::string_view kLineEnd = "\r\n";

// Both protocols end a command with the size of a value, which follows on a line of its own.
std::string WithValue(std::string command) {
  return command.append(std::to_string(kValueBytes))
      .append(kLineEnd)
      .append(kValueBytes, 'x')
      .append(kLineEnd);
}

[[noreturn]] void Reject(std::string_view reply) {
  throw NoResult("unexpected reply: " + std::string(reply.substr(0, reply.find(kLineEnd))));
}

}  // namespace

std::optional<std::string> NextMemcachedRequest(std::string_view reply) {
  if (reply.empty()) return WithValue("set key 0 0 ");
  if (!reply.ends_with(kLineEnd)) return std::nullopt;
  if (reply.starts_with("VALUE ")) {
    if (!reply.ends_with("END\r\n")) return std::nullopt;
  } else if (reply != "STORED\r\n") {
    Reject(reply);
  }
  return "get key\r\n";
}

std::optional<std::string> NextBeanstalkdRequest(std::string_view reply) {
  constexpr std::string_view kReserved = "RESERVED ";
  if (reply.empty() || reply == "DELETED\r\n") return WithValue("put 0 0 60 ");
  if (!reply.ends_with(kLineEnd)) return std::nullopt;
  if (reply.starts_with("INSERTED ")) return "reserve\r\n";
  if (!reply.starts_with(kReserved)) Reject(reply);
  if (reply.size() < kValueBytes) return std::nullopt;
  reply.remove_prefix(kReserved.size());
  return std::string("delete ").append(reply.substr(0, reply.find(' '))).append(kLineEnd);
}

}  // namespace mvx::bench
