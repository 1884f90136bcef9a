#include "variants/descriptors/own_pipes.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "variants/descriptors/kinds.h"
#include "variants/descriptors/pipe_ledger.h"
#include "variants/descriptors/pointer_scan.h"
#include "variants/engine/buffers.h"
#include "variants/engine/mismatch.h"
#include "variants/protocol/messages.h"

namespace variants {
namespace {

using Kind = DescriptorInfo::Kind;
using Bytes = std::span<const std::byte>;

// Any more that a program inherits are exposed.
constexpr std::size_t kMostCarriedPipes = 32;

constinit bool is_trusted = false;

// Waits for another of the variant's processes, which is behind this one. That may never come, as
// when it has been killed in the midst of a write.
bool await_other_process(auto has_come) {
  constexpr Nanoseconds kLongestWait = kSecond;
  Nanoseconds nap = 20 * kMicrosecond;
  for (Nanoseconds waited = 0; !has_come(); waited += nap, nap = std::min(2 * nap, kMillisecond)) {
    if (waited > kLongestWait) return false;
    const std::uint32_t never = 0;
    ringbuf::futex_wait(&never, never, nap);
  }
  return true;
}

[[noreturn]] void report_leak(
    const Call& call,
    std::string_view reason = "a pointer that it has written to its own pipe would leave the run") {
  diverge(call, {.kind = DivergenceKind::kData, .reason = reason, .is_about_earlier_data = true});
}

void expose(const Call& call, const DescriptorInfo& info) {
  if (info.kind == Kind::kPipe && LedgerEntry(info.pipe.id).expose()) report_leak(call);
}

// Reads through the new descriptor would get the leader's pointers.
void expose_if_reopened(const Call& call) {
  std::array<char, 64> storage;
  if (failed(interpose::copy_string(storage, call.path()))) return;
  const std::string_view text = storage.data();
  const std::size_t at = text.rfind("/fd/");
  const auto number = at != std::string_view::npos
                          ? interpose::parse_decimal(interpose::after(text, at + 4))
                          : std::nullopt;
  for (int i = 0; const std::string_view name : {"/dev/stdin", "/dev/stdout", "/dev/stderr"}) {
    if (text == name) expose(call, peek_at_descriptor(i));
    ++i;
  }
  if (!number) return;
  expose(call, peek_at_descriptor(*number));
  const bool is_own = interpose::begins(text, "/dev/") || text.find("self/") < at;
  if (!is_own && expose_all_pipes()) report_leak(call);
}

// A socket of a pair can send datagrams elsewhere too.
bool names_receiver(const Call& call) {
  bool names = false;
  for_each_message(call, call.amount(2) & INT32_MAX,
                   [&](const msghdr& message) { names |= message.msg_name != nullptr; });
  for (const int i : call.description.used)
    names |= call.description.arguments[i].is(syscalls::Kind::kSockaddr) && call.arguments[i] != 0;
  return names;
}

// The pointer that explains a difference at `at`, and how many bytes from there on it explains.
std::optional<std::pair<FoundPointer, std::size_t>> explain(Bytes leaders, Address own,
                                                            std::size_t at) {
  // A printed one may differ in the second digit of its window only.
  for (const std::size_t start : {at, at - 1}) {
    std::array<std::byte, FoundPointer::kDigits> digits{};
    const auto theirs = start <= at ? FoundPointer::printed(leaders, start) : std::nullopt;
    const auto ours = theirs && copy_from_program(digits.data(), own + start, digits.size())
                          ? FoundPointer::printed(digits, 0)
                          : std::nullopt;
    if (theirs && ours && the_variant.corresponds(theirs->value, ours->value))
      return std::pair(*theirs, start + digits.size() - at);
  }
  const std::optional<FoundPointer> raw = FoundPointer::raw(leaders, at);
  if (raw &&
      the_variant.are_window_bytes(leaders[at], load<std::byte>(own + at).value_or(leaders[at])))
    return std::pair(*raw, 1);
  return std::nullopt;
}

// Returns false at any other difference, or once `visit(pointer)` does.
bool for_each_differing_pointer(Bytes leaders, Address own, auto visit) {
  for (std::size_t at = 0;;) {
    const long same =
        mvx_common_prefix(address_of(leaders.data() + at), own + at, leaders.size() - at);
    if (same < 0) return false;
    if ((at += same) == leaders.size()) return true;
    const auto found = explain(leaders, own, at);
    if (!found || !visit(found->first)) return false;
    at += found->second;
  }
}

// Returns false if the pointer could leave the run.
bool note_pointer(LedgerEntry& entry, FoundPointer pointer) {
  if (pointer.is_printed) entry.note_printed_pointer();
  std::optional<bool> is_noted;
  await_other_process([&] { return (is_noted = entry.add_pointer(pointer.key())).has_value(); });
  return is_noted == true;
}

// What a read has brought from one end of a pipe. Its writer may not have got that far yet.
class Arrival {
 public:
  Arrival(const Call& call, const DescriptorInfo::Pipe& pipe, std::size_t size)
      : entry_(pipe.id),
        direction_(1 - pipe.end),
        is_crossbuild_(call.replica.is_crossbuild()),
        is_peek_((call.value_of(Meaning::kMessageFlags) & MSG_PEEK) != 0) {
    const auto amount = static_cast<std::int64_t>(size);
    is_peek_ ? void(peeked_ = amount) : entry_.add_to_balance(direction_, -amount);
    is_inherited_ = entry_.take_inherited(direction_, is_peek_ ? 0 : amount);
  }

  bool is_peek() const { return is_peek_; }

  // With several writers, the balance does not say which has come. So bytes that point at
  // something, or that follow "0x", are given more time, until that has once been in vain.
  void take(FoundPointer pointer, Address place) {
    const std::uint64_t key = pointer.key();
    // No ledger has what was written before the snapshot, so that is guessed as memory is.
    if (is_inherited_ && !entry_.has_pointer(key) &&
        interpose::address_map().find(the_variant.from_leader(pointer.value)) != nullptr)
      return pointer.make_own(place);
    const bool is_likely =
        (entry_.is_counted() || (is_crossbuild_ && !pointer.is_printed)) &&
        (pointer.is_printed
             ? pointer.has_prefix
             : interpose::address_map().find(the_variant.from_leader(pointer.value)) != nullptr);
    await([&] {
      return entry_.has_pointer(key) || entry_.has_plain_data(key) || (!is_likely && is_written());
    });
    if (!entry_.has_pointer(key) && entry_.add_plain_data(key)) return;
    pointer.make_own(place);
    if (!is_peek_) entry_.remove_pointer(key);
  }

  bool may_have_printed_pointers() {
    await([&] { return is_written(); });
    return entry_.has_printed_pointers() && entry_.has_unread_pointers();
  }

 private:
  bool is_written() const { return !entry_.is_counted() || entry_.balance(direction_) >= peeked_; }

  void await(auto is_settled) {
    if (!await_other_process([&] { return is_settled() || entry_.is_exposed(); }))
      entry_.stop_counting();
  }

  LedgerEntry entry_;
  unsigned direction_;
  bool is_crossbuild_;
  bool is_peek_;
  bool is_inherited_ = false;
  std::int64_t peeked_ = 0;
};

}  // namespace

void trust_own_pipes() { is_trusted = true; }

bool sends_pointers_inside(Call& call, Bytes leaders, Address own) {
  const DescriptorInfo info = peek_at_descriptor(call.integer(0));
  if (kind_of(call.replica, call.integer(0)) != Kind::kPipe || names_receiver(call)) return false;
  LedgerEntry entry(info.pipe.id);
  const auto note = [&](FoundPointer pointer) { return note_pointer(entry, pointer); };
  return for_each_differing_pointer(leaders, own, [](FoundPointer) { return true; }) &&
         for_each_differing_pointer(leaders, own, note);
}

bool passes_pointer_inside(const Replica& replica, int descriptor, Bytes leaders, Bytes own) {
  if (kind_of(replica, descriptor) != Kind::kPipe ||
      std::min(leaders.size(), own.size()) < sizeof(Address))
    return false;
  const std::optional<FoundPointer> theirs = FoundPointer::raw(leaders, kWindowByte);
  if (!theirs || !FoundPointer::raw(own, kWindowByte) ||
      !the_variant.are_window_bytes(leaders[kWindowByte], own[kWindowByte]))
    return false;
  LedgerEntry entry(peek_at_descriptor(descriptor).pipe.id);
  return note_pointer(entry, *theirs);
}

void prepare_pipes(Call& call) {
  if (!the_variant.layouts_differ()) return;
  const Description& row = call.description;
  const DescriptorInfo first = peek_at_descriptor(call.integer(0));
  if (row.does(Action::kWrite) && first.kind == Kind::kPipe)
    LedgerEntry(first.pipe.id)
        .add_to_balance(first.pipe.end, static_cast<std::int64_t>(size_of_data(call)));
  if (is_trusted) return;
  // No kinds are kept for the child of a vfork, and these are how it passes a pipe on to a program.
  const bool is_untracked = call.thread().process->borrows_memory;
  const bool clears_close_on_exec = row.does(Action::kDuplicateOnto) ||
                                    (row.does(Action::kDuplicate) && !copy_closes_on_exec(call)) ||
                                    (row.does(Action::kSetDescriptorFlags) && call.integer(2) == 0);
  if (row.does(Action::kSplice) || row.fallback.value != 0) {
    for (const int i : row.descriptors) expose(call, peek_at_descriptor(call.integer(i)));
  } else if (row.does(Action::kConnect) || (clears_close_on_exec && is_untracked)) {
    expose(call, first);
  } else if (row.does(Action::kExec)) {
    for (std::size_t count = 0; const DescriptorInfo& info : all_descriptors()) {
      if (info.kind == Kind::kPipe && !info.pipe.close_on_exec &&
          (is_untracked || ++count > kMostCarriedPipes))
        expose(call, info);
    }
  } else if (row.does(Action::kWrite)) {
    for_each_passed_descriptor(call, call.amount_for(row.arguments[1]) & INT32_MAX,
                               [&](int passed) { expose(call, peek_at_descriptor(passed)); });
  } else if (row.opens_path()) {
    expose_if_reopened(call);
  }
}

// What has not been written will not be read. If it is written again, it is noted again.
void note_piped_output(Call& call, long result) {
  const DescriptorInfo info = peek_at_descriptor(call.integer(0));
  if (info.kind != Kind::kPipe || !the_variant.layouts_differ()) return;
  const Range rest{static_cast<std::uint64_t>(std::max(result, 0L)), size_of_data(call)};
  if (rest.start >= rest.end) return;
  LedgerEntry entry(info.pipe.id);
  entry.add_to_balance(info.pipe.end, -static_cast<std::int64_t>(rest.size()));
  if (!entry.has_unread_pointers()) return;
  PointerScan scan(the_variant.window(), 0);
  for_each_data_segment(call, rest, [&](Address start, std::size_t size) {
    scan.scan(start, size, [&](FoundPointer pointer, Address /*place*/) {
      pointer.value = the_variant.to_leader(pointer.value);
      entry.remove_pointer(pointer.key());
    });
  });
}

void receive_own_pointers(Call& call, std::size_t size) {
  DescriptorInfo* info = info_of(call.replica, call.integer(0));
  if (info == nullptr || info->kind != Kind::kPipe || !the_variant.layouts_differ()) return;
  // Another build sends what it likes, so its bytes are not counted.
  if (call.replica.is_crossbuild()) LedgerEntry(info->pipe.id).stop_counting();
  Arrival arrival(call, info->pipe, size);
  PointerScan scan(the_variant.to_leader(the_variant.window()), info->pipe.last_bytes);
  for_each_data_segment(call, {0, size}, [&](Address start, std::size_t length) {
    scan.scan(start, length,
              [&](FoundPointer pointer, Address place) { arrival.take(pointer, place); });
  });
  if (!arrival.is_peek()) info->pipe.last_bytes = scan.last_bytes();
  if (scan.has_cut_digits() && arrival.may_have_printed_pointers())
    report_leak(call, "it may have read part of a printed pointer from its own pipe");
}

void carry_pipes(const Replica& replica, ExecState& state) {
  struct Carried {
    int descriptor;
    DescriptorInfo::Pipe pipe;
  };
  std::array<Carried, kMostCarriedPipes> carried{};
  std::size_t count = 0;
  for (int descriptor = 0; const DescriptorInfo& info : all_descriptors()) {
    if (kind_of(replica, descriptor) == Kind::kPipe && !info.pipe.close_on_exec &&
        count < carried.size())
      carried[count++] = {descriptor, info.pipe};
    ++descriptor;
  }
  state.carry(count);
  if (count != 0) state.carry_bytes(std::as_writable_bytes(std::span(carried).first(count)));
  if (state.is_saving()) return;
  for (const auto& [descriptor, pipe] : std::span(carried).first(count))
    set_kind(replica, descriptor, {Kind::kPipe, -1, {}, pipe});
}

bool has_pointers_to_read() {
  return std::ranges::any_of(all_descriptors(), [](const DescriptorInfo& info) {
    return info.kind == Kind::kPipe && LedgerEntry(info.pipe.id).has_unread_pointers();
  });
}

void carry_unread_bytes(Carrier& carrier) {
  struct Unread {
    std::uint64_t id;
    std::uint32_t direction;
    int bytes;
  } unread{};
  if (!carrier.is_saving()) {
    for (carrier.carry(unread); unread.bytes > 0 && !carrier.has_failed(); carrier.carry(unread))
      LedgerEntry(unread.id).inherit(unread.direction % 2, unread.bytes);
    return;
  }
  for (int descriptor = 0; const DescriptorInfo& info : all_descriptors()) {
    unread = {info.pipe.id, 1U - info.pipe.end, 0};
    if (info.kind == Kind::kPipe) sys(SYS_ioctl, descriptor, FIONREAD, &unread.bytes);
    if (unread.bytes > 0) carrier.carry(unread);
    ++descriptor;
  }
  carrier.carry(unread = {});
}

}  // namespace variants
