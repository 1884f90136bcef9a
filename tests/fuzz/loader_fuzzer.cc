// What the monitor accepts as a program, it can map within the range that it reserves.
#include "interpose/elf_image.h"
#include "interpose/exec_target.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {
namespace {

using interpose::Address;
using interpose::kPageSize;
using interpose::Range;

bool is_whole_pages(Range range) {
  return range.start <= range.end && range.start % kPageSize == 0 && range.end % kPageSize == 0;
}

void check_segment(const Elf64_Phdr& segment, Address bias, Range reserved) {
  const interpose::SegmentPlan plan = interpose::plan_segment(segment, bias);
  const Address start = bias + segment.p_vaddr;
  require(is_whole_pages(plan.anonymous) && reserved.contains(plan.anonymous));
  require(plan.anonymous.end >= start + segment.p_memsz);
  if (segment.p_filesz == 0) {
    require(plan.anonymous.start <= start && plan.from_file == Range{} && plan.cleared == Range{});
    return;
  }
  require(is_whole_pages(plan.from_file) && reserved.contains(plan.from_file));
  require(plan.from_file.contains(Range{start, start + segment.p_filesz}));
  require(plan.from_file.end == plan.anonymous.start);
  require(plan.offset % kPageSize == 0);
  require(plan.offset + (start - plan.from_file.start) == segment.p_offset);
  if (plan.cleared == Range{}) return;
  require(plan.cleared.size() < kPageSize && plan.from_file.contains(plan.cleared));
  require((plan.protection & PROT_WRITE) != 0);
}

void check_elf(std::string_view input) {
  interpose::ElfHeaders headers{};
  const auto read = [&](void* buffer, std::size_t size, std::uint64_t offset) -> long {
    return offset > input.size() ? 0 : input.copy(static_cast<char*>(buffer), size, offset);
  };
  if (!headers.read_with(read)) return;
  const Range extent = headers.extent();
  require(is_whole_pages(extent) && extent.end <= interpose::kAddressLimit);
  const Address table = headers.program_headers_address();
  require(table == 0 || extent.contains(table));
  for (const Address bias : {Address{0}, Address{1} << 40}) {
    for (const Elf64_Phdr& segment : headers.segments()) {
      if (segment.p_type == PT_LOAD)
        check_segment(segment, bias, {bias + extent.start, bias + extent.end});
    }
  }
}

void check_script(std::string_view head) {
  const interpose::ScriptLine line = interpose::parse_script_line(head);
  require(line.interpreter.find_first_of(" \t") == std::string_view::npos);
  // ExecTarget ends each word with a newline.
  for (const std::string_view word : {line.interpreter, line.argument}) {
    require(word.empty() || (word.begin() >= head.begin() + 2 && word.end() <= head.end()));
    require(word.find_first_of(std::string_view("\n\0", 2)) == std::string_view::npos);
  }
}

}  // namespace

void fuzz(std::string_view input) {
  check_elf(input);
  check_script(input.substr(0, interpose::kScriptHeadSize));
}

}  // namespace mvx::fuzzing
