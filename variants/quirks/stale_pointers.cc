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
// Those of another build also differ in the bytes below that.
bool is_in_pointer(const Replica& replica, std::span<const std::byte> leaders, Address own) {
  for (std::size_t i = 0; i < leaders.size() && i <= (replica.is_crossbuild() ? kWindowByte : 0);
       ++i) {
    if (the_variant.are_window_bytes(leaders[i], load<std::byte>(own + i).value_or(leaders[i])))
      return true;
  }
  return false;
}

bool differ_in_pointers_only(const Replica& replica, std::span<const std::byte> leaders,
                             Address own, bool take_over) {
  for (; !leaders.empty(); leaders = leaders.subspan(1), ++own) {
    if (load<std::byte>(own) == leaders.front()) continue;
    if (!is_in_pointer(replica, leaders, own)) return false;
    if (take_over) store(own, leaders.front());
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

bool starts_stale_pointer(const Replica& replica, int descriptor,
                          std::span<const std::byte> leaders, Address own) {
  return kind_of(replica, descriptor) == DescriptorInfo::Kind::kStalePointers &&
         is_in_pointer(replica, leaders, own);
}

bool has_stale_pointers_only(const Call& call, const stage::BytesDiffer& difference) {
  const ComparedBytes what = difference.what;
  return (what.stale_pointers || (what.outgoing && kind_of(call.replica, call.integer(0)) ==
                                                       DescriptorInfo::Kind::kStalePointers)) &&
         differ_in_pointers_only(call.replica, difference.leaders, difference.own,
                                 what.stale_pointers);
}

void carry_stale_pointers(Carrier& carrier) { carrier.carry(is_expected); }

}  // namespace variants
