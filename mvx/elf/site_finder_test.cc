#include "mvx/elf/site_finder.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include <algorithm>
#include <catch2/catch.hpp>

#include "mvx/descriptor.h"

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
  CHECK(!sites.has_other_counter);
  CHECK(!sites.has_other_cpuid);
}

TEST_CASE("nothing is vouched for in a file that is not ELF") {
  const Descriptor text(open("/proc/self/status", O_RDONLY));
  CHECK(find_instruction_sites(ElfFile(text.get())).searched_end == 0);
}

}  // namespace
}  // namespace mvx
