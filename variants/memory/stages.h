// The stages at which features get to see changes to the address space. See engine/stages.h.
#pragma once

#include "interpose/address_space.h"
#include "interpose/kernel.h"
#include "variants/protocol/known_file.h"
#include "variants/state/variant.h"

namespace variants {

namespace stage {
// The subject of these is the Replica, which has the lock.

// `part` of a known file has been mapped as code at `address`. Hooks may patch it.
struct PatchingCode {
  const protocol::KnownFile& file;
  const Address address;
  const Range part;
};
// The same for any file, in all variants, once it has been prepared.
struct ModuleMapped {
  const Address address;
  const Range part;
};
// A leader is about to choose the address for anonymous memory or for code. Its subject is the
// Call.
struct PlacingMemory {
  interpose::Use use;
  const std::uint32_t known_file;
};
// madvise has been called for these pages.
struct Advised {
  const Range pages;
  const int advice;
};
}  // namespace stage

}  // namespace variants
