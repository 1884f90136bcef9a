#include "variants/engine/cookies.h"

#include <linux/limits.h>
#include <sys/epoll.h>

#include "interpose/program_memory.h"
#include "variants/engine/pointer_table.h"

namespace variants {
namespace {

constinit PointerTable cookies;

}  // namespace

void remember_cookie(std::uint64_t leaders, std::uint64_t own) {
  if (settings().has_other_builds || own_cookie(leaders) != own) cookies.assign(leaders, own);
}

std::optional<std::uint64_t> remembered_cookie(std::uint64_t leaders) {
  const std::uint64_t* own = cookies.find(leaders);
  return own != nullptr ? std::optional(*own) : std::nullopt;
}

void forget_cookies() { cookies.clear(); }

std::uint64_t own_cookie(std::uint64_t leaders) {
  const std::uint64_t* exception = cookies.find(leaders);
  return exception != nullptr ? *exception : the_variant.from_leader(leaders);
}

void make_cookie_own(Address place) {
  if (const auto leaders = load<std::uint64_t>(place)) {
    store(place, own_cookie(*leaders));
  }
}

void make_events_own(Address events, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    make_cookie_own(events + i * sizeof(epoll_event) + offsetof(epoll_event, data));
}

bool carries_cookie(int signal_code) {
  return signal_code == SI_QUEUE || signal_code == SI_TIMER || signal_code == SI_MESGQ ||
         signal_code == SI_ASYNCIO || signal_code == SI_ASYNCNL;
}

}  // namespace variants
