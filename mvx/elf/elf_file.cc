#include "mvx/elf/elf_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace mvx {
namespace {

constexpr std::size_t kLargestRead = std::size_t{16} << 20;

Elf* open_elf(int descriptor) {
  elf_version(EV_CURRENT);
  return elf_begin(descriptor, ELF_C_READ, nullptr);
}

}  // namespace

ElfFile::ElfFile(int descriptor) : descriptor_(descriptor), elf_(open_elf(descriptor), elf_end) {
  if (elf_kind(get()) != ELF_K_ELF) elf_.reset();
  for (GElf_Phdr segment{};
       gelf_getphdr(get(), static_cast<int>(segments_.size()), &segment) != nullptr;) {
    segments_.push_back(segment);
  }
}

void ElfFile::for_each_function(
    std::span<const std::string_view> parts,
    const std::function<void(std::string_view, const GElf_Sym&)>& visit) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB) continue;
    const Elf_Data* names = elf_getdata(elf_getscn(get(), header.sh_link), nullptr);
    const auto is_mentioned = [&](std::string_view part) {
      return memmem(names->d_buf, names->d_size, part.data(), part.size()) != nullptr;
    };
    if (names == nullptr || names->d_buf == nullptr || std::ranges::none_of(parts, is_mentioned))
      continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const char* name = elf_strptr(get(), header.sh_link, symbol.st_name);
      if (name != nullptr) visit(name, symbol);
    }
  }
}

std::vector<std::string_view> ElfFile::library_names() const {
  std::vector<std::string_view> names;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_DYNAMIC) continue;
    Elf_Data* entries = elf_getdata(section, nullptr);
    GElf_Dyn entry{};
    for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
      if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_SONAME) continue;
      if (const char* name = elf_strptr(get(), header.sh_link, entry.d_un.d_val))
        names.emplace_back(name);
    }
  }
  return names;
}

bool ElfFile::has_section(std::string_view name) const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(get(), &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    const char* found = elf_strptr(get(), names, header.sh_name);
    if (found != nullptr && found == name) return true;
  }
  return false;
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return segment.p_offset + (address - segment.p_vaddr);
    }
  }
  return std::nullopt;
}

std::span<std::uint8_t> ElfFile::read(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
  return buffer.first(std::max<ssize_t>(
      pread(descriptor_, buffer.data(), buffer.size(), static_cast<off_t>(offset)), 0));
}

Bytes ElfFile::read_at_address(std::uint64_t address, std::size_t size) const {
  const std::optional<std::uint64_t> offset = offset_of(address);
  Bytes bytes(offset ? std::min(size, kLargestRead) : 0);
  bytes.resize(read(offset.value_or(0), bytes).size());
  return bytes;
}

}  // namespace mvx
