// What the analysis needs of one executable or library. Addresses are those that the file gives.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mvx::extract {

using Address = std::uint64_t;

// A file may have no higher address, so that each can get a range of this size.
inline constexpr Address kImageSpan = Address{1} << 40;

struct Range {
  bool contains(Address address) const { return address - start < end - start; }

  Address start = 0;
  Address end = 0;
};

// A word that the dynamic linker fills in, or in a file with fixed addresses any that may point
// somewhere.
struct Pointer {
  Address target = 0;
  std::string symbol{};      // If it is not empty, `target` is 0.
  bool is_resolver = false;  // The word gets what the function at `target` returns.
  bool is_in_table =
      false;  // It is in the global offset table, so only code that names it reads it.
};

struct Export {
  std::string name;
  Address address;
  bool is_resolver;
  bool is_function;
};

// An exception that is thrown in `covered` goes on at `pad`.
struct LandingPad {
  Range covered;
  Address pad;
};

struct Image {
  // As many bytes as the file has from there on.
  std::span<const std::uint8_t> bytes_at(Address address) const;
  std::optional<std::uint64_t> offset_of(Address address) const;
  bool is_code(Address address) const;

  struct Segment {
    Range range;  // Without what is only zeroes.
    std::uint64_t offset;
  };

  std::string path;
  std::string build;
  std::string contents;
  std::vector<Segment> segments;
  bool has_fixed_addresses = false;
  Address entry = 0;
  std::string interpreter;
  std::string own_name;
  std::vector<std::string> needed;
  std::string rpath;
  std::string runpath;

  std::vector<Range> code;       // Its sections, in order.
  std::vector<Range> functions;  // Those with unwinding tables, in order.
  std::vector<LandingPad> landing_pads;
  std::vector<Range> constants;  // The sections of data that are read-only once they are relocated.
  std::map<Address, Pointer> pointers;
  std::vector<Export> exports;
  std::vector<Address> initialisers;  // Those that no pointer names.
};

// Throws an Error with only the cause if the file is damaged, or is not for this machine.
Image parse_image(std::string contents);

}  // namespace mvx::extract
