#include "variants/descriptors/own_pipes.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "variants/descriptors/kinds.h"
#include "variants/engine/buffers.h"
#include "variants/engine/mismatch.h"
#include "variants/engine/pointer_table.h"
#include "variants/protocol/messages.h"

namespace variants {
namespace {

using Kind = DescriptorInfo::Kind;

constexpr std::size_t kWord = sizeof(std::uint64_t);
constexpr std::size_t kWindowByte = 5;

// A pipe's entry in VariantHeader::pipes has its id, then this mark, then the count.
constexpr unsigned kIdShift = 24;
constexpr std::uint64_t kExposed = std::uint64_t{1} << (kIdShift - 1);

constinit PointerTable piped_pointers;
constinit bool is_trusted = false;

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

[[noreturn]] void report_leak(const Call& call, std::string_view reason) {
  diverge(call, {.kind = DivergenceKind::kData, .reason = reason, .is_about_earlier_data = true});
}

void expose(Call& call, const DescriptorInfo& info) {
  if (info.kind != Kind::kPipe) return;
  const std::uint64_t before =
      change_entry(info.pipe.id, [](std::uint64_t state) { return state | kExposed; });
  if ((before & ~kExposed) != 0)
    report_leak(call, "a pointer that it has written to its own pipe would leave the process");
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

// A pointer may come in any pieces, so this goes by the last bytes that were read.
void take_own_pointers(Call& call, DescriptorInfo::Pipe& pipe, Address start, std::size_t size) {
  for (Address at = start; at < start + size; ++at) {
    const std::uint64_t byte = load<std::uint8_t>(at).value_or(0);
    pipe.last_bytes = pipe.last_bytes >> 8 | byte << 8 * kWindowByte;
    if (!the_variant.in_leader_window(pipe.last_bytes)) continue;
    const std::uint64_t* own = piped_pointers.find(pipe.last_bytes);
    if (own == nullptr) continue;
    store(at, static_cast<std::uint8_t>(*own >> 8 * kWindowByte));
    if ((call.value_of(Meaning::kMessageFlags) & MSG_PEEK) == 0) {
      change_entry(pipe.id, [](std::uint64_t state) {
        return (state & ~kExposed) != 0 ? state - 1 : state;
      });
    }
  }
}

// The parent has both ends too, so it may have written a pointer since the fork.
void check_for_parents_pointers(Call& call, Address start, std::size_t size) {
  for (Address at = start; at + kWord <= start + size; at += kWord) {
    const Address word = load<Address>(at).value_or(0);
    const Address own = the_variant.from_leader(word);
    if (own != word && interpose::address_map().find(own) != nullptr)
      report_leak(call, "it has read another process's pointer from a pipe");
  }
}

}  // namespace

std::uint64_t new_pipe_id() { return ++header().pipe_count; }

void trust_own_pipes() { is_trusted = true; }

bool sends_own_pointers_to_itself(Call& call, std::span<const std::byte> leaders, Address own) {
  if (!is_pipe_to_self(call.replica, call.integer(0))) return false;
  std::uint64_t count = 0;
  for (std::size_t at = 0; at < leaders.size(); at += kWord) {
    const std::size_t size = std::min(kWord, leaders.size() - at);
    std::uint64_t theirs = 0;
    std::uint64_t ours = 0;
    __builtin_memcpy(&theirs, &leaders[at], size);
    if (!copy_from_program(&ours, own + at, size)) return false;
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
  if (!the_variant.layouts_differ() || is_trusted) return;
  const Description& row = call.description;
  // No kinds are kept for the child of a vfork, and these are how it passes a pipe on to a program.
  const bool clears_close_on_exec = row.does(Action::kDuplicateOnto) ||
                                    (row.does(Action::kDuplicate) && !copy_closes_on_exec(call)) ||
                                    (row.does(Action::kSetDescriptorFlags) && call.integer(2) == 0);
  if (row.does(Action::kSplice) ||
      (clears_close_on_exec && call.thread().process->borrows_memory)) {
    expose(call, peek_at_descriptor(call.integer(0)));
  } else if (row.does(Action::kExec)) {
    for (const DescriptorInfo& info : all_descriptors()) {
      if (!info.pipe.close_on_exec) expose(call, info);
    }
  } else if (row.does(Action::kWrite)) {
    for_each_passed_descriptor(call, call.amount_for(row.arguments[1]) & INT32_MAX,
                               [&](int passed) { expose(call, peek_at_descriptor(passed)); });
  } else if (row.opens_path() && !piped_pointers.empty()) {
    expose_if_reopened(call, call.path());
  }
}

void receive_own_pointers(Call& call, std::size_t size) {
  DescriptorInfo* info = info_of(call.replica, call.integer(0));
  if (info == nullptr || info->kind != Kind::kPipe) return;
  const bool checks = info->pipe.is_inherited && !info->pipe.is_shared &&
                      !call.replica.is_crossbuild() && !is_trusted;
  for_each_data_segment(call, {0, size}, [&](Address start, std::size_t length) {
    if (!piped_pointers.empty()) take_own_pointers(call, info->pipe, start, length);
    if (checks) check_for_parents_pointers(call, start, length);
  });
}

}  // namespace variants
