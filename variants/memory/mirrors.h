// A follower must not write through a shared mapping of a real file, and must not see the file
// change under it, since it lags. So each follower has a mirror of the file: a memfd that all its
// processes share. The leader sends each page before it is first used (fills.h). From then on the
// follower's own stores keep the mirror in step, and it repeats each of the leader's writes.
//
// A process that maps or writes a mirrored file joins the run's shared domain, whose turn also
// guards the list of mirrors.
#pragma once

#include <optional>
#include <span>

#include "variants/engine/call.h"

namespace variants {

// A mapping's tag in the address map is one more than its mirror's index. Shared anonymous memory
// has a higher one, which other such memory seldom has.
inline constexpr std::uint16_t kNoTag = 0;
inline constexpr std::uint16_t kFirstAnonymousTag = interpose::kCountedTags;

struct MirrorUse {
  std::uint32_t index = 0;
  std::uint32_t generation = 0;
  bool fresh = false;  // All its contents come in this record.

  std::uint16_t tag() const { return index + 1; }
};

// For the leader, under the shared turn, once it has mapped the file with the tag.
std::optional<MirrorUse> find_or_plan_mirror(protocol::FileIdentity identity);
void use_mirror(const Replica& replica, protocol::FileIdentity identity, const MirrorUse& use,
                std::uint64_t size);
// Gives up the mirrors that are not mapped in this process any more. Needs the lock.
void review_mirrors(const Replica& replica);
void inherit_mirrors(const Replica& parent, std::uint32_t child_slot);

// For a follower. The descriptor is kept, so it must not be closed.
int mirror_descriptor(const Replica& replica, std::uint32_t index, std::uint32_t generation);
void forget_fetched_mirrors();
// For one of another build, which takes the bytes from the leader's record.
void repeat_write(Call& call, const protocol::MirrorChange& change,
                  std::span<const std::byte> bytes);

// For the leader.
bool is_mirrored(const Replica& replica, int descriptor);
// Before a call that writes to the file in its first argument. Returns 0 or an error to fail with.
long prepare_mirror_change(Call& call);

// For all, after a call that has written to or resized a file.
void change_mirror(Call& call, int descriptor, long result);
void resize_mirror(Call& call, Address path);

}  // namespace variants
