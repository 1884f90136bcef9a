#include "mvx/elf/site_finder.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <catch2/catch.hpp>

#include "mvx/base/descriptor.h"

extern "C" const char real_rdtsc[], real_rdtscp[], real_cpuid[], inside_constant[], inside_table[];

asm(R"(
  .text
  .cfi_startproc
  real_rdtsc: rdtsc
  .byte 0xb8
  inside_constant: .byte 0x0f, 0x31, 0x0f, 0xa2
  real_rdtscp: rdtscp
  real_cpuid: cpuid
  ret
  .cfi_endproc
  .byte 0x06, 0x06
  inside_table: .byte 0x0f, 0x31, 0x0f, 0xa2
)");

namespace mvx {
namespace {

// The same code, and a table with its one function. No section is needed.
struct TinyFile {
  Elf64_Ehdr header{};
  std::array<Elf64_Phdr, 2> segments{};
  std::array<std::uint8_t, 32> code{0x0f, 0x31, 0xb8, 0x0f, 0x31, 0x0f, 0xa2, 0x0f, 0x01, 0xf9,
                                    0x0f, 0xa2, 0xc3, 0x06, 0x06, 0x0f, 0x31, 0x0f, 0xa2};
  std::array<std::uint8_t, 12> table{1, 0x1b, 0x03, 0x3b};
  std::array<std::int32_t, 2> entry{-32, 20};  // From `table` to `code` and to `description`.
  std::array<std::uint32_t, 4> description{0, 0, 0, 13};  // It ends with the function's size.
};

Elf64_Phdr segment(std::uint32_t type, std::uint32_t flags, std::uint64_t offset,
                   std::uint64_t address, std::uint64_t size) {
  return {type, flags, offset, address, address, size, size, 1};
}

protocol::InstructionSites sites_with(const Elf64_Phdr& other) {
  TinyFile tiny;
  std::ranges::copy(std::string_view(ELFMAG), tiny.header.e_ident);
  tiny.header.e_ident[EI_CLASS] = ELFCLASS64;
  tiny.header.e_ident[EI_DATA] = ELFDATA2LSB;
  tiny.header.e_ident[EI_VERSION] = EV_CURRENT;
  tiny.header.e_phoff = offsetof(TinyFile, segments);
  tiny.header.e_phentsize = sizeof(Elf64_Phdr);
  tiny.header.e_phnum = tiny.segments.size();
  tiny.segments = {other, segment(PT_LOAD, PF_X, 0, 0, sizeof tiny)};
  const Descriptor file(memfd_create("tiny", MFD_CLOEXEC));
  REQUIRE(write_fully(file.get(), {reinterpret_cast<const char*>(&tiny), sizeof tiny}));
  return find_instruction_sites(ElfFile(file.get()));
}

TEST_CASE("constants and tables with the bytes of an instruction need no trap") {
  constexpr std::uint64_t kTable = offsetof(TinyFile, table);
  const protocol::InstructionSites sites =
      sites_with(segment(PT_GNU_EH_FRAME, PF_R, kTable, kTable, 20));
  CHECK(sites.count == 3);
  CHECK(!sites.has_other_counter);
  CHECK(!sites.has_other_cpuid);
}

TEST_CASE("a table of functions without one whole entry is not used") {
  constexpr std::uint64_t kTable = offsetof(TinyFile, table);
  const protocol::InstructionSites sites =
      sites_with(segment(PT_GNU_EH_FRAME, PF_R, kTable, kTable, 13));
  CHECK(sites.count == 0);
  CHECK(sites.has_other_counter);
}

TEST_CASE("nothing is vouched for where two segments claim an address") {
  CHECK(sites_with(segment(PT_LOAD, PF_R, 0, offsetof(TinyFile, code), 2)).searched_end == 0);
}

TEST_CASE("instructions are told from constants and tables with the same bytes") {
  const Descriptor own(open("/proc/self/exe", O_RDONLY));
  const ElfFile file(own.get());
  const protocol::InstructionSites sites = find_instruction_sites(file);
  GElf_Ehdr header{};
  gelf_getehdr(file.get(), &header);
  const auto is_listed = [&](const char* place) {
    const std::uint64_t address =
        reinterpret_cast<std::uint64_t>(place) - getauxval(AT_ENTRY) + header.e_entry;
    return std::ranges::count(std::span(sites.offsets).first(sites.count),
                              file.offset_of(address).value()) == 1;
  };
  CHECK(is_listed(real_rdtsc));
  CHECK(is_listed(real_rdtscp));
  CHECK(is_listed(real_cpuid));
  CHECK(!is_listed(inside_constant));
  CHECK(!is_listed(inside_table));
}

TEST_CASE("nothing is vouched for in a file that is not ELF") {
  const Descriptor text(open("/proc/self/status", O_RDONLY));
  CHECK(find_instruction_sites(ElfFile(text.get())).searched_end == 0);
}

}  // namespace
}  // namespace mvx
