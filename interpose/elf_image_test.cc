#include "interpose/elf_image.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <catch2/catch.hpp>

namespace interpose {
namespace {

ElfHeaders own_headers() {
  ElfHeaders headers{};
  const ScopedDescriptor file(open("/proc/self/exe", O_RDONLY));
  REQUIRE(headers.read_with([&](void* to, std::size_t size, std::uint64_t at) {
    return pread(file.get(), to, size, static_cast<off_t>(at));
  }));
  return headers;
}

TEST_CASE("the headers of this test say what the kernel made of them") {
  const ElfHeaders headers = own_headers();
  const Address bias = getauxval(AT_ENTRY) - headers.file.e_entry;
  CHECK(bias + headers.program_headers_address() == getauxval(AT_PHDR));
  CHECK(headers.segments().size() == getauxval(AT_PHNUM));
  CHECK(headers.extent().contains(reinterpret_cast<Address>(&own_headers) - bias));
}

TEST_CASE("headers that cannot be loaded are refused") {
  ElfHeaders headers = own_headers();
  auto* segment = const_cast<Elf64_Phdr*>(headers.find(PT_LOAD));
  SECTION("more in the file than in memory") { segment->p_filesz = segment->p_memsz + 1; }
  SECTION("an end that wraps around") { segment->p_vaddr = -kPageSize; }
  SECTION("an offset that is not congruent") { ++segment->p_offset; }
  CHECK(!headers.segments_are_sound());
}

TEST_CASE("a segment's zeroes start in its last page from the file") {
  Elf64_Phdr segment{};
  segment.p_flags = PF_R | PF_W;
  segment.p_offset = 0x2f00;
  segment.p_vaddr = 0x3f00;
  segment.p_filesz = 0x200;
  segment.p_memsz = 0x2200;
  const SegmentPlan plan = plan_segment(segment, 0x10000);
  CHECK(plan.from_file == Range{0x13000, 0x15000});
  CHECK(plan.offset == 0x2000);
  CHECK(plan.cleared == Range{0x14100, 0x15000});
  CHECK(plan.anonymous == Range{0x15000, 0x17000});
  CHECK(plan.protection == (PROT_READ | PROT_WRITE));
}

}  // namespace
}  // namespace interpose
