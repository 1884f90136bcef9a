#include "variants/descriptors/peer_name.h"

#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "interpose/program_memory.h"

namespace variants {
namespace {

using Name = Text<128>;

void add_groups(Name& name, std::span<const std::uint16_t> groups) {
  for (const std::uint16_t& big_endian : groups) {
    if (&big_endian != groups.data()) name << ":";
    const unsigned group = __builtin_bswap16(big_endian);
    for (int shift = 12; shift >= 0; shift -= 4) {
      if (group >> shift != 0 || shift == 0)
        name << std::string_view(&"0123456789abcdef"[group >> shift & 15], 1);
    }
  }
}

// The first of the longest runs of zeroes is left out, if it has two groups or more.
void add_ipv6(Name& name, std::span<const std::uint16_t> groups) {
  std::size_t start = 0;
  std::size_t longest = 1;
  for (std::size_t i = 0, run = 0; i < groups.size(); ++i) {
    run = groups[i] == 0 ? run + 1 : 0;
    if (run > longest) start = i + 1 - (longest = run);
  }
  if (longest == 1) return add_groups(name, groups);
  add_groups(name, groups.first(start));
  add_groups(name << "::", groups.subspan(start + longest));
}

}  // namespace

Name peer_name(Address address, std::size_t size) {
  union {
    sockaddr_storage any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local;
  } peer{};
  Name name;
  if (!copy_from_program(&peer, address, std::min(size, sizeof peer - 1))) return name;
  if (peer.any.ss_family == AF_INET) {
    for (int i = 0; i < 4; ++i)
      name << (peer.v4.sin_addr.s_addr >> 8 * i & 0xff) << (i < 3 ? "." : ":");
    name << __builtin_bswap16(peer.v4.sin_port);
  } else if (peer.any.ss_family == AF_INET6) {
    add_ipv6(name << "[", peer.v6.sin6_addr.s6_addr16);
    name << "]:" << __builtin_bswap16(peer.v6.sin6_port);
  } else if (peer.any.ss_family == AF_UNIX) {
    name << peer.local.sun_path;
  }
  return name;
}

}  // namespace variants
