#include "variants/descriptors/pointer_scan.h"

#include <string_view>

namespace variants {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::string_view kHexadecimal = "0123456789abcdef";

std::optional<Address> parse(Bytes digits) {
  Address value = 0;
  for (const std::byte digit : digits) {
    const auto* found = std::ranges::find(kHexadecimal, static_cast<char>(digit));
    if (found == kHexadecimal.end()) return std::nullopt;
    value = value << 4 | (found - kHexadecimal.begin());
  }
  return value;
}

// Nothing is placed low in a window, whereas small numbers often look like such an address.
std::optional<FoundPointer> if_plausible(FoundPointer found) {
  return found.value % protocol::kWindowSize >> 32 != 0 ? std::optional(found) : std::nullopt;
}

}  // namespace

std::optional<FoundPointer> FoundPointer::raw(Bytes bytes, std::size_t at) {
  if (at < kWindowByte) return std::nullopt;
  const Bytes word = bytes.subspan(at - kWindowByte);
  Address value = 0;
  __builtin_memcpy(&value, word.data(), std::min(word.size(), sizeof value));
  return value >> 48 == 0 ? if_plausible({value, false}) : std::nullopt;
}

std::optional<FoundPointer> FoundPointer::printed(Bytes bytes, std::size_t at) {
  const std::optional<Address> value =
      at + kDigits <= bytes.size() ? parse(bytes.subspan(at, kDigits)) : std::nullopt;
  return value ? if_plausible({*value, true, at != 0 && bytes[at - 1] == std::byte{'x'}})
               : std::nullopt;
}

void FoundPointer::make_own(Address place) const {
  const auto window = static_cast<std::uint8_t>(the_variant.window() / protocol::kWindowSize);
  is_printed ? store(place, std::array{kHexadecimal[window >> 4], kHexadecimal[window & 15]})
             : store(place, window);
}

PointerScan::PointerScan(Address window, std::uint64_t last_bytes)
    : window_(window),
      window_byte_(static_cast<std::byte>(window / protocol::kWindowSize)),
      first_digit_(static_cast<std::byte>(kHexadecimal[window / protocol::kWindowSize >> 4 & 15])),
      last_bytes_(last_bytes) {}

Bytes PointerScan::load_step(Address start, std::size_t size) {
  size = std::min(size, buffer_.size() - kWindowByte);
  __builtin_memcpy(buffer_.data(), &last_bytes_, kWindowByte);
  if (!copy_from_program(&buffer_[kWindowByte], start, size)) return {};
  __builtin_memcpy(&last_bytes_, &buffer_[std::min(size, kStep)], kWindowByte);
  return Bytes(buffer_).first(kWindowByte + size);
}

std::optional<FoundPointer> PointerScan::look_at(Bytes bytes, std::size_t at) {
  if (const Bytes rest = bytes.subspan(at); rest.size() < FoundPointer::kDigits) {
    const std::optional<Address> start = parse(rest);
    const Address value = start.value_or(0) << 4 * (FoundPointer::kDigits - rest.size());
    has_cut_digits_ |=
        rest[0] == first_digit_ && (rest.size() == 1 || value - window_ < protocol::kWindowSize);
  }
  for (const auto find : {FoundPointer::raw, FoundPointer::printed}) {
    const std::optional<FoundPointer> found = find(bytes, at);
    if (found && found->value - window_ < protocol::kWindowSize) return found;
  }
  return std::nullopt;
}

}  // namespace variants
