#include "variants/quirks/stale_pointers.h"

#include <array>
#include <climits>
#include <optional>
#include <span>
#include <string_view>

#include "variants/descriptors/kinds.h"

namespace variants {

namespace {

constinit bool is_expected = false;

// They need not be aligned or whole, but corresponding pointers differ in one byte: their window's.
bool differ_in_pointers_only(std::span<const std::byte> leaders, Address own, bool take_over) {
  for (const std::byte theirs : leaders) {
    const std::optional<std::byte> ours = load<std::byte>(own);
    if (!ours || (theirs != ours && !the_variant.are_window_bytes(theirs, *ours))) return false;
    if (take_over && theirs != ours) store(own, theirs);
    ++own;
  }
  return true;
}

}  // namespace

void expect_stale_pointers() { is_expected = true; }

void note_created_file(const Call& call, int descriptor) {
  std::array<char, PATH_MAX> storage;
  if (!is_expected || failed(interpose::copy_string(storage, call.path()))) return;
  const std::string_view path = storage.data();
  for (const auto& fragment : settings().stale_files) {
    if (fragment[0] != '\0' && path.find(fragment.data()) != std::string_view::npos)
      set_kind(call.replica, descriptor, {DescriptorInfo::Kind::kStalePointers});
  }
}

bool has_stale_pointers_only(const Call& call, const stage::BytesDiffer& difference) {
  const ComparedBytes what = difference.what;
  return (what.stale_pointers || (what.outgoing && kind_of(call.replica, call.integer(0)) ==
                                                       DescriptorInfo::Kind::kStalePointers)) &&
         differ_in_pointers_only(difference.leaders, difference.own, what.stale_pointers);
}

}  // namespace variants
