#include "mvx/elf/sanitizer_runtime.h"

#include "mvx/base/text.h"

namespace mvx {
namespace {

// Every runtime has the name of this source file of its own in its assertions.
constexpr std::string_view kRuntimeSource = "sanitizer_common.cpp";

std::string_view string_at(const ElfFile& file, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(file.get(), table, offset);
  return text != nullptr ? text : "";
}

bool needs_runtime(const ElfFile& file, Elf_Data* entries, std::size_t names) {
  GElf_Dyn entry{};
  for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
    if (entry.d_tag == DT_NEEDED && is_sanitizer_runtime(string_at(file, names, entry.d_un.d_val)))
      return true;
  }
  return false;
}

bool has_runtime_symbol(const ElfFile& file, Elf_Data* symbols, std::size_t names) {
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    // With a weak reference, an ordinary program only asks whether a sanitizer is there.
    if (symbol.st_shndx == SHN_UNDEF && GELF_ST_BIND(symbol.st_info) == STB_WEAK) continue;
    if (starts_with_any(string_at(file, names, symbol.st_name),
                        {"__asan_init", "__hwasan_init", "__lsan_init", "__msan_init",
                         "__tsan_init", "__ubsan_handle_"}))
      return true;
  }
  return false;
}

std::string_view text_in(const Elf_Data* data) {
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

// This finds a runtime that is linked into a file without symbols.
bool has_runtime_text(const Elf_Data* constants) {
  return text_in(constants).find(kRuntimeSource) != std::string_view::npos;
}

}  // namespace

bool is_sanitizer_runtime(std::string_view library) {
  return starts_with_any(base_name(library), {"libasan.so", "libhwasan.so", "liblsan.so",
                                              "libtsan.so", "libubsan.so", "libclang_rt."});
}

// This runs at each start, so it looks only at the dynamic symbols. A runtime that is linked in
// exports its own.
StrictSanitizer strict_sanitizer_of(const ElfFile& file) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    const std::string_view names =
        text_in(elf_getdata(elf_getscn(file.get(), header.sh_link), nullptr));
    const auto has = [&](std::string_view name) {
      return memmem(names.data(), names.size(), name.data(), name.size()) != nullptr;
    };
    if (!names.empty() && has("__msan_init")) return StrictSanitizer::kMemory;
    if (!names.empty() && has("__tsan_init")) return StrictSanitizer::kThread;
  }
  return StrictSanitizer::kNone;
}

bool uses_sanitizer(const ElfFile& file) {
  std::size_t section_names = 0;
  if (elf_getshdrstrndx(file.get(), &section_names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    const auto contents = [&] { return elf_getdata(section, nullptr); };
    if (header.sh_type == SHT_DYNAMIC && needs_runtime(file, contents(), header.sh_link))
      return true;
    if ((header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB) &&
        has_runtime_symbol(file, contents(), header.sh_link))
      return true;
    if (string_at(file, section_names, header.sh_name) == ".rodata" && has_runtime_text(contents()))
      return true;
  }
  return false;
}

}  // namespace mvx
