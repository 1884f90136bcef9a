#include "variants/pointers.h"

#include <linux/limits.h>
#include <sys/epoll.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/descriptor_table.h"
#include "variants/detours.h"
#include "variants/pointer_table.h"

namespace variants {
namespace {

constinit PointerTable cookies;

}  // namespace

void remember_cookie(std::uint64_t leaders, std::uint64_t own) {
  if (the_variant.run().mixed || own_cookie(leaders) != own) cookies.assign(leaders, own);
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
  if (const auto leaders = interpose::load<std::uint64_t>(place)) {
    interpose::store(place, own_cookie(*leaders));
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

bool holds_stale_pointers(Address path) {
  if (!has_stale_input_detour() && the_variant.has(protocol::Behaviour::kStrictPointers))
    return false;
  // Parts of their paths: PostgreSQL's cache of its catalogue, and the rows that it spills.
  constexpr std::string_view kNames[] = {"/pg_internal.init", "/pgsql_tmp/"};
  std::array<char, PATH_MAX> storage;
  if (failed(interpose::copy_string(storage, path))) return false;
  const std::string_view whole = storage.data();
  return std::ranges::any_of(
      kNames, [&](std::string_view name) { return whole.find(name) != std::string_view::npos; });
}

bool writes_to_such_a_file(const Call& call) {
  const DescriptorInfo* info = info_of(call.replica, call.integer(0));
  return info != nullptr && info->kind == DescriptorInfo::Kind::kStalePointers;
}

// They need not be aligned or whole, but corresponding pointers differ in one byte: their window's.
bool differ_in_pointers_only(std::span<const std::byte> leaders, Address own, bool take_over) {
  for (const std::byte theirs : leaders) {
    const std::optional<std::byte> ours = interpose::load<std::byte>(own);
    if (!ours || (theirs != ours && !the_variant.are_window_bytes(theirs, *ours))) return false;
    if (take_over && theirs != ours) interpose::store(own, theirs);
    ++own;
  }
  return true;
}

}  // namespace variants
