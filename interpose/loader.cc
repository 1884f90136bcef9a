#include "interpose/loader.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/code_writer.h"
#include "interpose/elf_image.h"
#include "interpose/handler.h"
#include "interpose/initial_stack.h"

#pragma GCC visibility push(hidden)
extern "C" const std::uint8_t mvx_vdso_start[], mvx_vdso_end[];
#pragma GCC visibility pop

namespace interpose {
namespace {

constexpr std::uint64_t kInitialFlags = 0x202;

constinit prctl_mm_map description{};

Address map(Thread& thread, CallMaker make_call, Range range, int protection, int flags,
            int file = -1, std::uint64_t offset = 0) {
  const long result = make_call(
      thread, SYS_mmap,
      {range.start, range.size(), static_cast<std::uint64_t>(protection),
       static_cast<std::uint64_t>(flags | MAP_PRIVATE), static_cast<std::uint64_t>(file), offset});
  if (failed(result)) fail("cannot map the program");
  return result;
}

// The kernel ignores MAP_DENYWRITE, but glibc marks a library with it, so it means code here.
Address reserve_for_code(Thread& thread, CallMaker make_call, std::size_t size) {
  return map(thread, make_call, {0, size}, PROT_NONE, MAP_ANONYMOUS | MAP_DENYWRITE);
}

// Its functions make plain system calls, whose sites are rewritten like any others.
Address load_vdso() {
  const Code image(mvx_vdso_start, mvx_vdso_end);
  const long place = choose_address(0, image.size(), 0, Use::kCode);
  const Range pages = pages_of(place, image.size());
  if (failed(place) || !map_code(pages, place, image)) fail("cannot map the vDSO");
  program_vdso = pages;
  address_map().assign(pages, {.protection = PROT_READ | PROT_EXEC});
  return place;
}

// Makes /proc show the program's name, arguments, environment and auxiliary vector.
void describe_to_kernel(const Program& program, const Image& image, const InitialStack& stack) {
  const std::string_view path = program.target.name.view();
  sys(SYS_prctl, PR_SET_NAME, program.target.name.c_str() + (path.rfind('/') + 1));

  const Address heap = set_break(0);
  description = {.start_code = image.extent.start,
                 .end_code = image.extent.end,
                 .start_data = image.extent.end,
                 .end_data = image.extent.end,
                 .start_brk = heap,
                 .brk = heap,
                 .start_stack = stack.pointer,
                 .arg_start = stack.arguments.start,
                 .arg_end = stack.arguments.end,
                 .env_start = stack.environment.start,
                 .env_end = stack.environment.end,
                 .auxv = reinterpret_cast<__u64*>(stack.auxiliary.start),
                 .auxv_size = static_cast<__u32>(stack.auxiliary.size()),
                 .exe_fd = ~0U};
  repeat_description();
}

}  // namespace

Image load_image(Thread& thread, int file, CallMaker make_call) {
  ElfHeaders headers;
  const auto read = [&](void* buffer, std::size_t size, std::uint64_t offset) {
    return make_call(thread, SYS_pread64,
                     {static_cast<std::uint64_t>(file), address_of(buffer), size, offset});
  };
  if (!headers.read_with(read)) fail("the program changed while it was being executed");

  const Range extent = headers.extent();
  const bool fixed_address = headers.file.e_type == ET_EXEC;
  const Address bias =
      fixed_address ? 0 : reserve_for_code(thread, make_call, extent.size()) - extent.start;
  for (const Elf64_Phdr& segment : headers.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    const SegmentPlan plan = plan_segment(segment, bias);
    if (plan.from_file.size() != 0) {
      map(thread, make_call, plan.from_file, plan.protection, MAP_FIXED, file, plan.offset);
    }
    std::fill_n(reinterpret_cast<std::byte*>(plan.cleared.start), plan.cleared.size(), std::byte{});
    if (plan.anonymous.size() != 0) {
      map(thread, make_call, plan.anonymous, plan.protection, MAP_FIXED | MAP_ANONYMOUS);
    }
  }
  const Elf64_Phdr* stack = headers.find(PT_GNU_STACK);
  return {.bias = bias,
          .entry = bias + headers.file.e_entry,
          .program_headers = bias + headers.program_headers_address(),
          .program_header_count = headers.segments().size(),
          .extent = {bias + extent.start, bias + extent.end},
          .fixed_address = fixed_address,
          .executable_stack = stack != nullptr && (stack->p_flags & PF_X) != 0};
}

KernelStack::KernelStack(const std::uint64_t* stack) {
  arguments = {reinterpret_cast<const char* const*>(stack + 1), stack[0]};
  const char* const* variables = arguments.data() + arguments.size() + 1;
  std::size_t count = 0;
  while (variables[count] != nullptr) ++count;
  environment = {variables, count};
  const auto* entries = reinterpret_cast<const Elf64_auxv_t*>(variables + count + 1);
  for (count = 0; entries[count].a_type != AT_NULL;) ++count;
  auxiliary = {entries, count};
}

void carry_loaded_program(Carrier& carrier) {
  carrier.carry_moved(program_vdso);
  carrier.carry(description);
  for (__u64* address :
       {&description.start_code, &description.end_code, &description.start_data,
        &description.end_data, &description.start_brk, &description.brk, &description.start_stack,
        &description.arg_start, &description.arg_end, &description.env_start, &description.env_end})
    carrier.move(*address);
  description.auxv = reinterpret_cast<__u64*>(carrier.moved(address_of(description.auxv)));
}

// Without CONFIG_CHECKPOINT_RESTORE this fails, and /proc shows the monitor's own copies.
void repeat_description() {
  sys(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &description, sizeof description, 0);
}

LoadedProgram load_program(Thread& thread, const Program& program) {
  const Image image = load_image(thread, program.target.executable, call_for_program);
  const bool interpreted = program.target.interpreter >= 0;
  const Image interpreter =
      interpreted ? load_image(thread, program.target.interpreter, call_for_program) : Image{};
  const Elf64_auxv_t about_image[] = {
      {AT_SYSINFO_EHDR, {load_vdso()}},
      {AT_PHDR, {image.program_headers}},
      {AT_PHNUM, {image.program_header_count}},
      {AT_BASE, {interpreter.bias}},
      {AT_ENTRY, {image.entry}},
  };
  const InitialStack stack = build_initial_stack(program, about_image, image.executable_stack);
  describe_to_kernel(program, image, stack);

  thread.registers = {};
  thread.registers.rip = interpreted ? interpreter.entry : image.entry;
  thread.registers.rsp = stack.pointer;
  thread.registers.rflags = kInitialFlags;
  constexpr std::size_t kSmallerThanAnyLibc = 448 * kKiB;
  return {.fixed_address = image.fixed_address,
          .executable_stack = image.executable_stack,
          .dynamic_linker =
              interpreter.extent.size() < kSmallerThanAnyLibc ? interpreter.extent : Range{}};
}

}  // namespace interpose
