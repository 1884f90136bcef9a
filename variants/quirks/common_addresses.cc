#include "variants/quirks/common_addresses.h"

#include <asm/prctl.h>
#include <sys/mman.h>

#include "variants/protocol/messages.h"
#include "variants/state/channel.h"

namespace variants {

namespace {

constinit bool has_such_allocator = false;

}  // namespace

void note_allocator(const Replica& replica, const protocol::KnownFile& file) {
  if (!file.needs_common_addresses) return;
  has_such_allocator = true;
  notify(replica, protocol::Notice::kCommonAddresses);
}

bool needs_common_address(const Call& call) {
  if (!has_such_allocator) return false;
  // An arena's own state is in a mapping of this size, as is the first of its heap.
  if (call.arguments[1] == interpose::kHugePageSize) return true;
  // A thread's storage is at the top of its stack. The first thread's is among the few things that
  // the dynamic linker maps before there is a thread pointer.
  Address thread_pointer = 0;
  sys(SYS_arch_prctl, ARCH_GET_FS, &thread_pointer);
  return (call.integer(3) & MAP_STACK) != 0 || thread_pointer == 0;
}

bool& has_address_keyed_allocator() { return has_such_allocator; }

}  // namespace variants
