#include "mvx/extract/image.h"

#include <gelf.h>

#include <algorithm>
#include <memory>

#include "mvx/base/text.h"
#include "mvx/extract/unwind_tables.h"

namespace mvx::extract {
namespace {

constexpr Elf64_Word kPackedRelocations = 19;  // SHT_RELR
constexpr std::size_t kWord = sizeof(Address);

[[noreturn]] void damaged(std::string_view cause) { throw Error("it is damaged: {}", cause); }

class Parser {
 public:
  explicit Parser(Image& image) : image_(image), elf_(nullptr, elf_end) {
    if (image.contents.starts_with("#!"))
      throw Error("it is a script; name its interpreter instead");
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(image.contents.data(), image.contents.size()));
  }

  void parse() {
    read_header();
    read_segments();
    std::size_t count = 0;
    if (elf_getshdrnum(elf_.get(), &count) != 0 || count == 0) {
      if (header_.e_shoff != 0) damaged("its section headers lie beyond its end");
      throw Error("it has no section headers, which the analysis needs");
    }
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;)
      read_section(section);
    if (image_.code.empty() && header_.e_entry != 0) damaged("it has no section with code");
    const auto by_start = [](Range range) { return range.start; };
    std::ranges::sort(image_.code, {}, by_start);
    std::ranges::sort(image_.functions, {}, by_start);
    if (std::ranges::adjacent_find(image_.code, [](Range one, Range next) {
          return one.end > next.start;
        }) != image_.code.end())
      damaged("two sections with code overlap");
    std::erase_if(image_.functions, [&](Range range) { return !image_.is_code(range.start); });
    if (image_.has_fixed_addresses) {
      for (const Range data : data_) guess_pointers(data);
    }
  }

 private:
  void read_header() {
    if (!image_.contents.starts_with(ELFMAG)) throw Error("it is not an ELF file");
    if (gelf_getehdr(elf_.get(), &header_) == nullptr) damaged("its header is cut short");
    if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB ||
        header_.e_machine != EM_X86_64)
      throw Error("it is not for x86-64");
    if (header_.e_type != ET_EXEC && header_.e_type != ET_DYN)
      throw Error("it is neither an executable nor a library");
    image_.has_fixed_addresses = header_.e_type == ET_EXEC;
    image_.entry = header_.e_entry;
  }

  std::string_view part_of_file(std::uint64_t offset, std::uint64_t size) const {
    const std::string_view all = image_.contents;
    if (offset > all.size() || size > all.size() - offset)
      damaged("a part of it lies beyond its end");
    return all.substr(offset, size);
  }

  void read_segments() {
    for (GElf_Phdr segment{}; gelf_getphdr(elf_.get(), segment_count_, &segment) != nullptr;
         ++segment_count_) {
      if (segment.p_type == PT_GNU_RELRO)
        read_only_ = {segment.p_vaddr, segment.p_vaddr + segment.p_memsz};
      if (segment.p_type != PT_LOAD && segment.p_type != PT_INTERP) continue;
      const std::string_view bytes = part_of_file(segment.p_offset, segment.p_filesz);
      if (segment.p_type == PT_INTERP) {
        image_.interpreter = bytes.substr(0, bytes.find('\0'));
      } else if (segment.p_vaddr >= kImageSpan - bytes.size()) {
        throw Error("it has an address above 1 TiB");
      } else {
        image_.segments.push_back(
            {{segment.p_vaddr, segment.p_vaddr + bytes.size()}, segment.p_offset});
      }
    }
    if (image_.segments.empty()) damaged("it has nothing to load");
  }

  std::string string_at(std::size_t table, std::size_t offset) const {
    const char* text = elf_strptr(elf_.get(), table, offset);
    if (text == nullptr) damaged("a name lies outside its table");
    return text;
  }

  void read_section(Elf_Scn* section) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) damaged("a section header cannot be read");
    if ((header.sh_flags & SHF_ALLOC) == 0 || header.sh_type == SHT_NOBITS || header.sh_size == 0)
      return;
    const std::string_view bytes = part_of_file(header.sh_offset, header.sh_size);
    if (image_.bytes_at(header.sh_addr).size() < bytes.size())
      damaged("a section is not loaded whole");
    const Range range{header.sh_addr, header.sh_addr + bytes.size()};
    std::size_t names = 0;
    elf_getshdrstrndx(elf_.get(), &names);
    if ((header.sh_flags & SHF_EXECINSTR) != 0) {
      image_.code.push_back(range);
    } else if (header.sh_type == SHT_DYNAMIC) {
      read_dynamic(bytes, header.sh_link);
    } else if (header.sh_type == SHT_DYNSYM) {
      read_exports(bytes, header.sh_link);
    } else if (header.sh_type == SHT_RELA) {
      read_relocations(bytes, header.sh_link);
    } else if (header.sh_type == kPackedRelocations) {
      read_packed_relocations(bytes);
    } else if (string_at(names, header.sh_name) == ".eh_frame") {
      read_unwind_tables(image_, range);
    } else if (header.sh_type == SHT_PROGBITS ||
               (header.sh_type >= SHT_INIT_ARRAY && header.sh_type <= SHT_PREINIT_ARRAY)) {
      data_.push_back(range);
      if (header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_TLS) == 0 &&
          read_only_.contains(range.start))
        image_.constants.push_back(range);
    }
  }

  template <typename Row>
  static void for_each_row(std::string_view bytes, auto visit) {
    for (; bytes.size() >= sizeof(Row); bytes.remove_prefix(sizeof(Row)))
      visit(value_in<Row>(bytes));
  }

  void read_dynamic(std::string_view bytes, std::size_t names) {
    for_each_row<Elf64_Dyn>(bytes, [&](const Elf64_Dyn& entry) {
      const std::uint64_t value = entry.d_un.d_val;
      if (entry.d_tag == DT_NEEDED) image_.needed.push_back(string_at(names, value));
      if (entry.d_tag == DT_SONAME) image_.own_name = string_at(names, value);
      if (entry.d_tag == DT_RPATH) image_.rpath = string_at(names, value);
      if (entry.d_tag == DT_RUNPATH) image_.runpath = string_at(names, value);
      if (entry.d_tag == DT_INIT || entry.d_tag == DT_FINI) image_.initialisers.push_back(value);
    });
  }

  void read_exports(std::string_view bytes, std::size_t names) {
    for_each_row<Elf64_Sym>(bytes, [&](const Elf64_Sym& symbol) {
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || type == STT_TLS) return;
      image_.exports.push_back({string_at(names, symbol.st_name), symbol.st_value,
                                type == STT_GNU_IFUNC, type != STT_OBJECT});
    });
  }

  std::string name_of_symbol(std::size_t table, std::size_t index) const {
    GElf_Shdr header{};
    if (gelf_getshdr(elf_getscn(elf_.get(), table), &header) == nullptr ||
        index >= header.sh_size / sizeof(Elf64_Sym))
      damaged("a relocation names no symbol");
    const std::string_view symbols = part_of_file(header.sh_offset, header.sh_size);
    return string_at(header.sh_link,
                     value_in<Elf64_Sym>(symbols.substr(index * sizeof(Elf64_Sym))).st_name);
  }

  void read_relocations(std::string_view bytes, std::size_t symbols) {
    for_each_row<Elf64_Rela>(bytes, [&](const Elf64_Rela& relocation) {
      const std::uint32_t type = ELF64_R_TYPE(relocation.r_info);
      const auto addend = static_cast<Address>(relocation.r_addend);
      const bool is_in_table = type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT;
      if (type == R_X86_64_RELATIVE || type == R_X86_64_IRELATIVE) {
        image_.pointers[relocation.r_offset] = {addend, {}, type == R_X86_64_IRELATIVE};
      } else if (is_in_table || type == R_X86_64_64 || type == R_X86_64_COPY) {
        image_.pointers[relocation.r_offset] = {
            0, name_of_symbol(symbols, ELF64_R_SYM(relocation.r_info)), false, is_in_table};
      }
    });
  }

  Address word_at(Address address) const {
    const std::span bytes = image_.bytes_at(address);
    return value_in<Address>({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  // An even row is an address. An odd one has a bit for each of the 63 words that follow.
  void read_packed_relocations(std::string_view bytes) {
    constexpr int kBits = 63;
    Address next = 0;
    const auto add = [&](Address slot) {
      if (image_.bytes_at(slot).size() < kWord) damaged("a relocation is for no word of the file");
      image_.pointers[slot] = {word_at(slot)};
    };
    for_each_row<Address>(bytes, [&](Address row) {
      if (row % 2 == 0) {
        add(row);
        next = row + kWord;
        return;
      }
      for (int bit = 1; bit <= kBits; ++bit, next += kWord) {
        if ((row >> bit & 1) != 0) add(next);
      }
    });
  }

  // Such a file has no relocations for its own addresses.
  void guess_pointers(Range data) {
    for (Address slot = (data.start + kWord - 1) & -kWord; slot + kWord <= data.end;
         slot += kWord) {
      if (image_.is_code(word_at(slot))) image_.pointers.try_emplace(slot, Pointer{word_at(slot)});
    }
  }

  Image& image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  GElf_Ehdr header_{};
  int segment_count_ = 0;
  std::vector<Range> data_;
  Range read_only_;
};

}  // namespace

std::optional<std::uint64_t> Image::offset_of(Address address) const {
  for (const auto& [range, offset] : segments) {
    if (range.contains(address)) return offset + (address - range.start);
  }
  return std::nullopt;
}

std::span<const std::uint8_t> Image::bytes_at(Address address) const {
  for (const auto& [range, offset] : segments) {
    if (range.contains(address))
      return {reinterpret_cast<const std::uint8_t*>(&contents[offset + (address - range.start)]),
              range.end - address};
  }
  return {};
}

bool Image::is_code(Address address) const {
  return std::ranges::any_of(code, [&](Range range) { return range.contains(address); });
}

Image parse_image(std::string contents) {
  Image image;
  image.contents = std::move(contents);
  Parser(image).parse();
  return image;
}

}  // namespace mvx::extract
