#include "interpose/initial_stack.h"

#include <asm/hwcap2.h>
#include <sys/mman.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/handler.h"

namespace interpose {
namespace {

constexpr std::string_view kPlatform = "x86_64";
// As in the kernel. The mapping grows from there, up to RLIMIT_STACK.
constexpr std::size_t kInitialRoom = 128 * kKiB;

// A script's interpreter gets its name in place of the first argument.
template <typename Visit>
void for_each_argument(const Program& program, Visit visit) {
  Strings rest = program.arguments;
  if (std::string_view words = program.target.script_words.view(); !words.empty()) {
    for (; !words.empty(); words = after(words, words.find('\n') + 1)) {
      visit(first(words, words.find('\n')));
    }
    visit(program.target.name.view());
    if (!rest.empty()) rest = rest.subspan(1);
  } else if (rest.empty()) {
    visit("");
  }
  for (const char* argument : rest) visit(argument);
}

// Writes upwards into memory that is still zero.
class Writer {
 public:
  explicit Writer(Address start) : position_(start) {}

  Address position() const { return position_; }

  Address put_bytes(const void* data, std::size_t size) {
    __builtin_memcpy(reinterpret_cast<void*>(position_), data, size);
    position_ += size;
    return position_ - size;
  }
  Address put_string(std::string_view text) {
    const Address start = put_bytes(text.data(), text.size());
    ++position_;
    return start;
  }
  void put_word(std::uint64_t word) { put_bytes(&word, sizeof word); }

 private:
  Address position_;
};

}  // namespace

InitialStack build_initial_stack(const Program& program, std::span<const Elf64_auxv_t> overrides,
                                 bool executable) {
  std::size_t argument_count = 0;
  std::size_t text_size = program.random.size() + kPlatform.size() + 1 +
                          program.target.name.view().size() + 1 + sizeof(Address);
  for_each_argument(program, [&](std::string_view argument) {
    ++argument_count;
    text_size += argument.size() + 1;
  });
  for (const std::string_view variable : program.environment) text_size += variable.size() + 1;
  const std::size_t word_count = 1 + (argument_count + 1) + (program.environment.size() + 1) +
                                 2 * (program.auxiliary.size() + 1);

  InitialStack stack;
  Writer text(stack_contents_end() - text_size);
  stack.pointer = align_down(text.position() - word_count * sizeof(Address), 16);
  const Address bottom = align_down(stack.pointer - kInitialRoom);
  if (failed(map_memory(bottom, stack_top() - bottom,
                        PROT_READ | PROT_WRITE | (executable ? PROT_EXEC : 0),
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN, -1, 0))) {
    fail("cannot map the program's stack");
  }

  Writer words(stack.pointer);
  const Address random = text.put_bytes(program.random.data(), program.random.size());
  const Address platform = text.put_string(kPlatform);
  words.put_word(argument_count);
  stack.arguments.start = text.position();
  for_each_argument(program, [&](std::string_view word) { words.put_word(text.put_string(word)); });
  words.put_word(0);
  stack.arguments.end = stack.environment.start = text.position();
  for (const char* variable : program.environment) words.put_word(text.put_string(variable));
  words.put_word(0);
  stack.environment.end = text.position();
  const Address name = text.put_string(program.target.name.view());

  stack.auxiliary.start = words.position();
  for (Elf64_auxv_t entry : program.auxiliary) {
    const auto replacement = std::ranges::find(overrides, entry.a_type, &Elf64_auxv_t::a_type);
    if (replacement != overrides.end()) entry = *replacement;
    if (entry.a_type == AT_RANDOM) entry.a_un.a_val = random;
    if (entry.a_type == AT_PLATFORM) entry.a_un.a_val = platform;
    if (entry.a_type == AT_EXECFN) entry.a_un.a_val = name;
    // Keeps well-behaved programs from using WRGSBASE.
    if (entry.a_type == AT_HWCAP2) entry.a_un.a_val &= ~std::uint64_t{HWCAP2_FSGSBASE};
    words.put_bytes(&entry, sizeof entry);
  }
  stack.auxiliary.end = words.position() + sizeof(Elf64_auxv_t);
  return stack;
}

}  // namespace interpose
