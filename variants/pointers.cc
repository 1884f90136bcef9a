#include "variants/pointers.h"

#include <linux/limits.h>
#include <sys/epoll.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/descriptor_table.h"

namespace variants {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);

// A set-associative table that forgets its oldest entry, since nothing says when the kernel has.
class Exceptions {
 public:
  bool empty() const { return !used_; }

  const std::uint64_t* find(std::uint64_t leaders) const {
    if (empty()) return nullptr;
    const Set& set = sets_[index_of(leaders)];
    const auto* found =
        std::ranges::find(set.leaders.begin(), set.leaders.begin() + set.size(), leaders);
    return found != set.leaders.begin() + set.size() ? &set.own[found - set.leaders.begin()]
                                                     : nullptr;
  }

  void assign(std::uint64_t leaders, std::uint64_t own) {
    if (const std::uint64_t* known = find(leaders)) {
      *const_cast<std::uint64_t*>(known) = own;
      return;
    }
    Set& set = sets_[index_of(leaders)];
    const std::size_t way = set.added++ % kWays;
    set.leaders[way] = leaders;
    set.own[way] = own;
    used_ = true;
  }

  void clear() {
    for (Set& set : std::span(sets_).first(empty() ? 0 : sets_.size())) {
      if (set.added != 0) set.added = 0;  // Leaves the pages that were never used untouched.
    }
  }

 private:
  static constexpr std::size_t kWays = 31;
  static constexpr unsigned kSetBits = 12;

  struct Set {
    std::size_t added;
    std::array<std::uint64_t, kWays> leaders;
    std::array<std::uint64_t, kWays> own;

    std::size_t size() const { return std::min(added, kWays); }
  };

  static std::size_t index_of(std::uint64_t key) {
    return key * 0x9e3779b97f4a7c15 >> (64 - kSetBits);
  }

  bool used_ = false;
  std::array<Set, std::size_t{1} << kSetBits> sets_{};
};

constinit Exceptions cookies;
constinit Exceptions piped_pointers;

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

bool sends_own_pointers_to_itself(Call& call, std::span<const std::byte> leaders, Address own) {
  if (!is_pipe_to_self(call.replica, call.integer(0))) return false;
  for (std::size_t at = 0; at < leaders.size(); at += kWord) {
    const std::size_t size = std::min(kWord, leaders.size() - at);
    std::uint64_t theirs = 0;
    std::uint64_t ours = 0;
    __builtin_memcpy(&theirs, &leaders[at], size);
    if (!interpose::copy_from_program(&ours, own + at, size)) return false;
    if (!the_variant.corresponds(theirs, ours)) return false;
    if (theirs != ours) piped_pointers.assign(theirs, ours);
  }
  return true;
}

bool holds_stale_pointers(Address path) {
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
    const auto window_of = [](std::byte top) {
      return static_cast<Address>(top) * protocol::kWindowSize;
    };
    if (!ours || !the_variant.corresponds(window_of(theirs), window_of(*ours))) return false;
    if (take_over && theirs != ours) interpose::store(own, theirs);
    ++own;
  }
  return true;
}

void receive_own_pointers(Address buffer, std::size_t size) {
  if (piped_pointers.empty()) return;
  for (Address at = buffer; at + kWord <= buffer + size; at += kWord) {
    const std::uint64_t word = interpose::load<std::uint64_t>(at).value_or(0);
    if (const std::uint64_t* own = piped_pointers.find(word)) interpose::store(at, *own);
  }
}

}  // namespace variants
