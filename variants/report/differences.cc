#include "variants/report/differences.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "variants/descriptors/rules.h"
#include "variants/report/divergence.h"
#include "variants/report/evidence.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::DifferenceSlot;
using protocol::Hunk;
using protocol::SamplePlace;

// So many are sent even if they are the same, since what is around them may vary.
constexpr std::uint32_t kLeastSamples = 3;

protocol::DifferenceTable& table() {
  return the_variant.arena().header(the_variant.id()).differences;
}

DifferenceSlot* find_slot(std::uint64_t key) {
  auto& slots = table().slots;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    DifferenceSlot& slot = slots[(key + i) % slots.size()];
    std::uint64_t found = 0;
    if (slot.key.compare_exchange_strong(found, key)) ++table().used;
    if (found == 0 || found == key) return &slot;
  }
  return nullptr;
}

bool takes_sample(DifferenceSlot& slot, const Hunk* hunk) {
  const std::uint32_t count = slot.sample_count;
  if (count >= protocol::kMaxSamples) return false;
  const auto digest = static_cast<std::uint32_t>(
      hunk != nullptr ? protocol::Hash().add(hunk->leader.own()).add(hunk->follower.own()).value()
                      : 0);
  const auto is_it = [digest](const std::atomic<std::uint32_t>& seen) { return seen == digest; };
  if (count >= kLeastSamples &&
      std::any_of(slot.sample_digests.begin(), slot.sample_digests.begin() + count, is_it))
    return false;
  slot.sample_digests[slot.sample_count++ % protocol::kMaxSamples] = digest;
  return true;
}

// Writes one side to the file, from `skipped` on.
SamplePlace::Side write_side(int file, const Hunk::Side& side, std::size_t skipped) {
  const std::string_view bytes =
      interpose::first(interpose::after(side.all, skipped), SamplePlace::kMostBytes);
  sys(SYS_write, file, bytes.data(), bytes.size());
  return {static_cast<std::uint32_t>(bytes.size()),
          static_cast<std::uint32_t>(side.start - skipped),
          static_cast<std::uint32_t>(std::min(side.end - skipped, bytes.size()))};
}

void write_sample(int file, const Hunk& hunk, SamplePlace& place) {
  // A rule may start at an earlier difference in the same data, so all of that is sent if it fits.
  const bool fits = std::max(hunk.leader.start, hunk.follower.start) < SamplePlace::kMostBytes / 2;
  place.leader = write_side(file, hunk.leader, fits ? 0 : hunk.leader.start - hunk.history);
  place.follower = write_side(file, hunk.follower, fits ? 0 : hunk.follower.start - hunk.history);
  place.history = hunk.history;
  place.growth = std::ssize(hunk.follower.after()) - std::ssize(hunk.leader.after());
}

[[gnu::noinline]] void send_sample(const Call& call, const Mismatch& mismatch,
                                   const DifferenceSlot& slot, const Hunk* hunk, bool is_first) {
  Message message = describe_divergence(call, mismatch);
  message.topic = Topic::kDifference;
  message.index = &slot - table().slots.data();
  const ScopedDescriptor sample(sys(SYS_memfd_create, "mvx-sample", MFD_CLOEXEC));
  if (hunk != nullptr) write_sample(sample.get(), *hunk, message.sample);
  message.sample.rules_generation = rules_generation();
  const ScopedDescriptor evidence(is_first ? gather_evidence(call) : -1);
  const std::array files = {sample.get(), evidence.get()};
  send_all(call.replica, message,
           std::span(files).first(!sample.valid()    ? 0
                                  : evidence.valid() ? 2
                                                     : 1));
}

}  // namespace

void add_shape(protocol::Hash& key, std::string_view text) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    for (end = start; protocol::is_in_word(text, end);) ++end;
    const std::string_view word(&text[start], (end = std::max(end, start + 1)) - start);
    key.add(word.find_first_of("0123456789") == std::string_view::npos ? word : "0");
  }
}

bool has_many_differences() { return table().used >= protocol::kMaxDifferences / 2; }

bool note_difference(const Call& call, const Mismatch& mismatch, std::uint64_t key,
                     const Hunk* hunk) {
  // A follower that has got past a crash of the leader's may be needed to take over.
  if (!settings().continues || call.is_marked(protocol::kCrash)) return false;
  DifferenceSlot* slot = find_slot(std::max(key, std::uint64_t{1}));
  if (slot == nullptr) return false;
  const bool is_first = slot->count++ == 0;
  if (takes_sample(*slot, hunk)) send_sample(call, mismatch, *slot, hunk, is_first);
  return true;
}

}  // namespace variants
