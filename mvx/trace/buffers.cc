#include "mvx/trace/buffers.h"

#include <dirent.h>

#include <array>

namespace mvx::trace {
namespace {

// Up to the null pointer.
std::size_t count_pointers(std::string_view list) {
  std::size_t count = 0;
  for (; list.size() >= sizeof(void*) && value_in<std::uint64_t>(list) != 0; ++count)
    list.remove_prefix(sizeof(void*));
  return count;
}

}  // namespace

void Buffers::string(std::uint64_t address, std::size_t most) const {
  const std::string_view known = memory.from(address);
  const std::string_view text = up_to_null(known).substr(0, most);
  if (known.empty())
    out << Pointer{address};
  else
    out << Quoted{text} << (known.substr(text.size()).starts_with('\0') ? "" : "...");
}

void Buffers::strings(std::uint64_t address) const {
  const std::string_view list = memory.from(address);
  if (list.empty()) {
    out << Pointer{address};
    return;
  }
  array(address, count_pointers(list), sizeof(void*),
        [this](std::string_view item) { string(value_in<std::uint64_t>(item), limit); });
}

void Buffers::environment(std::uint64_t address) const {
  out << Pointer{address};
  const std::string_view list = memory.from(address);
  const std::size_t count = count_pointers(list);
  if (!list.empty()) out << " /* " << count << (count == 1 ? " var */" : " vars */");
}

void Buffers::data(std::uint64_t address, std::uint64_t size) const {
  const auto bytes = fetch(address, std::min<std::uint64_t>(size, limit));
  if (!bytes) return;
  out << Quoted{*bytes};
  if (size > limit) out << "...";
}

void Buffers::hex_data(std::uint64_t address, std::uint64_t size) const {
  const auto bytes = fetch(address, std::min<std::uint64_t>(size, limit));
  if (!bytes) return;
  out << '"';
  for (const unsigned char byte : *bytes) out << "\\x" << Padded{byte, 2, '0', 16};
  out << (size > limit ? "\"..." : "\"");
}

void Buffers::directory_entries(std::uint64_t address, std::uint64_t size) const {
  constexpr std::size_t kLengthAt = offsetof(dirent64, d_reclen);
  out << Pointer{address};
  const auto entries = memory.at(address, size);
  if (!entries) return;
  std::size_t count = 0;
  for (std::size_t at = 0; at + kLengthAt < size; ++count)
    at +=
        std::max<std::size_t>(value_in<std::uint16_t>(entries->substr(at + kLengthAt)), kLengthAt);
  out << " /* " << count << " entries */";
}

void Buffers::bit_set(std::uint64_t address, std::uint64_t bits) const {
  const auto bytes = fetch(address, bits / 8 + (bits % 8 != 0 ? 1 : 0));
  if (!bytes) return;
  Separator space(" ");
  out << '[';
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (((*bytes)[bit / 8] >> bit % 8 & 1) != 0) out << space << bit;
  }
  out << ']';
}

void Buffers::vector(std::uint64_t address, std::uint64_t count, std::uint64_t filled) const {
  using Segment = std::array<std::uint64_t, 2>;
  array(address, count, sizeof(Segment), [&](std::string_view item) {
    const auto [base, size] = value_in<Segment>(item);
    out << "{iov_base=";
    data(base, std::min(size, filled));
    out << ", iov_len=" << size << '}';
    filled -= std::min(size, filled);
  });
}

}  // namespace mvx::trace
