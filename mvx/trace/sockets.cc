// The part of buffers.h that is about sockets.
#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "mvx/trace/buffers.h"

namespace mvx::trace {
namespace {

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

void print_after_family(Text& out, int family, std::string_view bytes) {
  const std::string_view rest = bytes.substr(sizeof(sa_family_t));
  char host[INET6_ADDRSTRLEN];
  if (family == AF_UNIX) {
    out << ", sun_path=";
    if (rest.starts_with('\0'))
      out << '@' << Quoted{rest.substr(1)};
    else
      out << Quoted{up_to_null(rest)};
  } else if (family == AF_INET && bytes.size() >= sizeof(sockaddr_in)) {
    const auto v4 = value_in<sockaddr_in>(bytes);
    out << ", sin_port=htons(" << ntohs(v4.sin_port) << "), sin_addr=inet_addr(\""
        << inet_ntop(AF_INET, &v4.sin_addr, host, sizeof host) << "\")";
  } else if (family == AF_INET6 && bytes.size() >= sizeof(sockaddr_in6)) {
    const auto v6 = value_in<sockaddr_in6>(bytes);
    out << ", sin6_port=htons(" << ntohs(v6.sin6_port) << "), sin6_flowinfo=htonl("
        << ntohl(v6.sin6_flowinfo) << "), inet_pton(AF_INET6, \""
        << inet_ntop(AF_INET6, &v6.sin6_addr, host, sizeof host)
        << "\", &sin6_addr), sin6_scope_id=" << v6.sin6_scope_id;
  } else if (family == AF_NETLINK) {
    const auto netlink = value_in<sockaddr_nl>(bytes);
    out << ", nl_pid=" << netlink.nl_pid << ", nl_groups=" << (netlink.nl_groups == 0 ? "00" : "0x")
        << Padded{netlink.nl_groups, 6, '0', 16};
  } else {
    out << ", sa_data=" << Quoted{rest};
  }
}

}  // namespace

void Buffers::socket_address(std::uint64_t address, std::uint64_t size) const {
  const auto bytes = memory.at(address, std::min(size, sizeof(sockaddr_storage)));
  if (!bytes || size < sizeof(sa_family_t)) {
    out << Pointer{address};
    return;
  }
  const auto family = value_in<sa_family_t>(*bytes);
  out << "{sa_family=" << Named{names_for(Meaning::kAddressFamily), family};
  if (size > sizeof family) print_after_family(out, family, *bytes);
  out << '}';
}

void Buffers::control_messages(std::uint64_t address, std::uint64_t size) const {
  const auto bytes = fetch(address, size);
  if (!bytes) return;
  Separator comma;
  out << '[';
  for (std::size_t at = 0; at + sizeof(cmsghdr) <= size;) {
    const auto header = value_in<cmsghdr>(bytes->substr(at));
    const std::size_t length = std::clamp(header.cmsg_len, sizeof header, size - at);
    const bool is_generic = header.cmsg_level == SOL_SOCKET;
    out << comma << "{cmsg_len=" << header.cmsg_len << ", cmsg_level="
        << Named{names_for(Meaning::kSocketLevel), static_cast<unsigned>(header.cmsg_level)}
        << ", cmsg_type="
        << Named{is_generic ? kControlMessageNames : options_of(header.cmsg_level),
                 static_cast<unsigned>(header.cmsg_type)}
        << ", cmsg_data=";
    if (is_generic && header.cmsg_type == SCM_RIGHTS)
      array(address + at + sizeof header, (length - sizeof header) / sizeof(int), sizeof(int),
            [this](std::string_view item) { out << value_in<int>(item); });
    else
      hex_data(address + at + sizeof header, length - sizeof header);
    out << '}';
    at += CMSG_ALIGN(length);
  }
  out << ']';
}

void Buffers::message(std::uint64_t address, std::uint64_t filled, std::uint32_t name_room) const {
  const auto bytes = fetch(address, sizeof(msghdr));
  if (!bytes) return;
  const auto header = value_in<msghdr>(*bytes);
  out << "{msg_name=";
  socket_address(address_of(header.msg_name), std::min(header.msg_namelen, name_room));
  out << ", msg_namelen=";
  if (name_room != header.msg_namelen) out << name_room << " => ";
  out << header.msg_namelen << ", msg_iov=";
  vector(address_of(header.msg_iov), header.msg_iovlen, filled);
  out << ", msg_iovlen=" << header.msg_iovlen;
  if (header.msg_controllen != 0) {
    out << ", msg_control=";
    control_messages(address_of(header.msg_control), header.msg_controllen);
  }
  out << ", msg_controllen=" << header.msg_controllen << ", msg_flags="
      << Named{names_for(Meaning::kMessageFlags), static_cast<unsigned>(header.msg_flags)} << '}';
}

}  // namespace mvx::trace
