#include "variants/own_pipes.h"

#include <algorithm>

#include "interpose/address_space.h"
#include "variants/arguments.h"
#include "variants/descriptor_table.h"
#include "variants/divergence.h"
#include "variants/pointer_table.h"

namespace variants {
namespace {

using Kind = DescriptorInfo::Kind;

constexpr std::size_t kWord = sizeof(std::uint64_t);
constexpr std::size_t kWindowByte = 5;

// A pipe's entry in VariantHeader::pipes has its id, then this mark, then the count.
constexpr unsigned kIdShift = 24;
constexpr std::uint64_t kExposed = std::uint64_t{1} << (kIdShift - 1);

constinit PointerTable piped_pointers;

protocol::VariantHeader& header() { return the_variant.arena().header(the_variant.id()); }

// Returns the mark and the count as they were. A later pipe may take the entry over.
template <typename Change>
std::uint64_t change_entry(std::uint64_t id, Change change) {
  std::atomic<std::uint64_t>& entry = header().pipes[id % header().pipes.size()];
  for (std::uint64_t word = entry;;) {
    const std::uint64_t state = word >> kIdShift == id ? word & (2 * kExposed - 1) : 0;
    if (entry.compare_exchange_weak(word, id << kIdShift | change(state))) return state;
  }
}

void expose(Call& call, const DescriptorInfo& info) {
  if (info.kind != Kind::kPipe) return;
  const std::uint64_t before =
      change_entry(info.pipe.id, [](std::uint64_t state) { return state | kExposed; });
  if ((before & ~kExposed) != 0)
    diverge_in_data(call, "a pointer that it has written to its own pipe would leave the process");
}

void expose_passed_descriptors(Call& call, Address header) {
  const msghdr message = interpose::load<msghdr>(header).value_or(msghdr{});
  for_each_control_message(message, [&](Address start, const auto& part) {
    if (part.level != SOL_SOCKET || part.type != SCM_RIGHTS) return;
    for (std::size_t at = sizeof part; at < part.length; at += sizeof(int))
      expose(call, peek_at_descriptor(interpose::load<int>(start + at).value_or(-1)));
  });
}

// Reads through the new descriptor would get the leader's pointers.
void expose_if_reopened(Call& call, Address path) {
  std::array<char, 64> storage;
  if (failed(interpose::copy_string(storage, path))) return;
  const std::string_view text = storage.data();
  const std::size_t at = text.rfind("/fd/");
  if (const auto number = at != std::string_view::npos
                              ? interpose::parse_decimal(interpose::after(text, at + 4))
                              : std::nullopt)
    expose(call, peek_at_descriptor(*number));
}

bool is_peeking(const Call& call) {
  return (call.number == SYS_recvfrom || call.number == SYS_recvmsg) &&
         (call.integer(call.number == SYS_recvmsg ? 2 : 3) & MSG_PEEK) != 0;
}

// A pointer may come in any pieces, so this goes by the last bytes that were read.
void take_own_pointers(Call& call, DescriptorInfo::Pipe& pipe, Address start, std::size_t size) {
  for (Address at = start; at < start + size; ++at) {
    const std::uint64_t byte = interpose::load<std::uint8_t>(at).value_or(0);
    pipe.last_bytes = pipe.last_bytes >> 8 | byte << 8 * kWindowByte;
    if (!the_variant.in_leader_window(pipe.last_bytes)) continue;
    const std::uint64_t* own = piped_pointers.find(pipe.last_bytes);
    if (own == nullptr) continue;
    interpose::store(at, static_cast<std::uint8_t>(*own >> 8 * kWindowByte));
    if (!is_peeking(call)) {
      change_entry(pipe.id, [](std::uint64_t state) {
        return (state & ~kExposed) != 0 ? state - 1 : state;
      });
    }
  }
}

// The parent has both ends too, so it may have written a pointer since the fork.
void check_for_parents_pointers(Call& call, Address start, std::size_t size) {
  for (Address at = start; at + kWord <= start + size; at += kWord) {
    const Address word = interpose::load<Address>(at).value_or(0);
    const Address own = the_variant.from_leader(word);
    if (own != word && interpose::address_map().find(own) != nullptr)
      diverge_in_data(call, "it has read another process's pointer from a pipe");
  }
}

}  // namespace

std::uint64_t new_pipe_id() { return ++header().pipe_count; }

bool has_piped_pointers() { return !piped_pointers.empty(); }

bool sends_own_pointers_to_itself(Call& call, std::span<const std::byte> leaders, Address own) {
  if (!is_pipe_to_self(call.replica, call.integer(0))) return false;
  std::uint64_t count = 0;
  for (std::size_t at = 0; at < leaders.size(); at += kWord) {
    const std::size_t size = std::min(kWord, leaders.size() - at);
    std::uint64_t theirs = 0;
    std::uint64_t ours = 0;
    __builtin_memcpy(&theirs, &leaders[at], size);
    if (!interpose::copy_from_program(&ours, own + at, size)) return false;
    if (!the_variant.corresponds(theirs, ours)) return false;
    if (theirs == ours) continue;
    piped_pointers.assign(theirs, ours);
    ++count;
  }
  const std::uint64_t before = change_entry(peek_at_descriptor(call.integer(0)).pipe.id,
                                            [&](std::uint64_t state) { return state + count; });
  return (before & kExposed) == 0;
}

void check_pipes_stay_inside(Call& call) {
  if (!the_variant.layouts_differ() || !the_variant.has(protocol::Behaviour::kStrictPointers))
    return;
  const bool is_about_to_exec = call.thread().process->borrows_memory;
  switch (call.number) {
    case SYS_splice:
    case SYS_tee:
      return expose(call, peek_at_descriptor(call.integer(0)));
    // No table is kept for the child of a vfork, and these are how it passes a pipe on.
    case SYS_dup2:
    case SYS_dup3:
    case SYS_fcntl:
      if (is_about_to_exec && (call.number != SYS_fcntl || call.integer(1) == F_DUPFD ||
                               (call.integer(1) == F_SETFD && call.integer(2) == 0)))
        expose(call, peek_at_descriptor(call.integer(0)));
      return;
    case SYS_execve:
    case SYS_execveat:
      for (const DescriptorInfo& info : all_descriptors()) {
        if (!info.pipe.close_on_exec) expose(call, info);
      }
      return;
    case SYS_sendmsg:
    case SYS_sendmmsg:
      for (std::size_t i = 0; i < (call.number == SYS_sendmsg ? 1 : call.amount(2)); ++i)
        expose_passed_descriptors(call, call.arguments[1] + i * sizeof(mmsghdr));
      return;
    case SYS_open:
    case SYS_openat:
    case SYS_openat2:
      if (has_piped_pointers()) expose_if_reopened(call, call.arguments[*call.description.paths]);
      return;
    default:
      return;
  }
}

void receive_own_pointers(Call& call, std::size_t size) {
  using enum syscalls::Kind;
  const syscalls::Kind data = call.description.arguments[1].kind;
  if (!call.description.descriptors.contains(0) ||
      (data != kOutResult && data != kOutVector && data != kMessageOut))
    return;
  DescriptorInfo* info = info_of(call.replica, call.integer(0));
  if (info == nullptr || info->kind != Kind::kPipe) return;
  const bool checks = info->pipe.is_inherited && !info->pipe.is_shared && !call.replica.loose() &&
                      the_variant.has(protocol::Behaviour::kStrictPointers);
  const auto receive = [&](Address start, std::size_t length) {
    if (has_piped_pointers()) take_own_pointers(call, info->pipe, start, length);
    if (checks) check_for_parents_pointers(call, start, length);
  };
  if (data == kOutResult) return receive(call.arguments[1], std::min(size, call.amount(2)));
  const msghdr message = data == kMessageOut
                             ? interpose::load<msghdr>(call.arguments[1]).value_or(msghdr{})
                             : msghdr{};
  for_each_segment(data == kOutVector ? call.arguments[1] : interpose::address_of(message.msg_iov),
                   data == kOutVector ? call.amount(2) : message.msg_iovlen, {0, size}, receive);
}

}  // namespace variants
