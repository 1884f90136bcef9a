#include "mvx/report/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "mvx/base/file.h"
#include "mvx/elf/debug_files.h"
#include "mvx/elf/elf_file.h"
#include "mvx/elf/function_table.h"

namespace mvx {
namespace {

constexpr std::size_t kLongestName = 512;
constexpr std::uint64_t kPageSize = 4096;
constexpr int kDeepestScope = 128;

template <typename T>
using Allocated = std::unique_ptr<T, decltype([](T* memory) { std::free(memory); })>;

// The file is read, not mapped, for the same reason as an ElfFile.
int find_elf(Dwfl_Module* /*module*/, void** user_data, const char* /*name*/, Dwarf_Addr /*start*/,
             char** /*file_name*/, Elf** elf) {
  *elf = elf_begin(static_cast<Descriptor*>(*user_data)->get(), ELF_C_READ, nullptr);
  return -1;
}

int find_own_debug_file(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr start,
                        const char* file_name, const char* link, GElf_Word link_checksum,
                        char** found_name) {
  if (is_runtime_module(name)) return -1;
  return find_debug_file(module, user_data, name, start, file_name, link, link_checksum,
                         found_name);
}

constexpr Dwfl_Callbacks kCallbacks{find_elf, find_debug_file, nullptr, nullptr};
constexpr Dwfl_Callbacks kBriefCallbacks{find_elf, find_own_debug_file, nullptr, nullptr};

std::string shortened(const char* name) {
  return std::string(std::string_view(name == nullptr ? "" : name).substr(0, kLongestName));
}

std::string demangled(const char* symbol) {
  std::string name = symbol == nullptr ? "" : symbol;
  name = name.substr(0, name.find('@'));
  if (!name.starts_with("_Z")) return shortened(name.c_str());
  const Allocated<char> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  return shortened(plain ? plain.get() : name.c_str());
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* name =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  const bool is_mangled = name != nullptr && std::string_view(name).starts_with("_Z");
  return demangled(is_mangled ? name : dwarf_diename(&function));
}

Dwarf_Word number_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

// Clang writes no .debug_aranges, which is all that libdw looks at.
bool find_unit(Dwarf* dwarf, Dwarf_Addr address, Dwarf_Die& unit) {
  if (dwarf_addrdie(dwarf, address, &unit) != nullptr) return true;
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) > 0) return true;
  }
  return false;
}

// Adds the functions under `parent` that hold the address, innermost first. A lambda's code is
// described inside a function that does not hold it, where dwarf_getscopes would not look.
bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found,
                    int depth = 0) {
  Dwarf_Die entry;
  if (depth == kDeepestScope || dwarf_child(&parent, &entry) != 0) return false;
  do {
    const int tag = dwarf_tag(&entry);
    const bool holds = (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
                       dwarf_haspc(&entry, address) > 0;
    const bool is_below = find_functions(entry, address, found, depth + 1);
    if (holds) found.push_back(entry);
    if (holds || is_below) return true;
  } while (dwarf_siblingof(&entry, &entry) == 0);
  return false;
}

Descriptor open_if_unchanged(const protocol::Module& module) {
  Descriptor file = open_regular_file(module.path.data());
  const struct stat status = status_of(file.get());
  return module.identity == protocol::FileIdentity{status.st_dev, status.st_ino} ? std::move(file)
                                                                                 : Descriptor();
}

}  // namespace

Symbols::Symbols(const ThreadDump& dump, const FileFinder& recorded_file, bool is_brief)
    : dump_(dump), session_(dwfl_begin(is_brief ? &kBriefCallbacks : &kCallbacks), dwfl_end) {
  if (!session_) throw std::bad_alloc();
  files_.reserve(dump.modules.size());  // libdw keeps pointers to them.
  for (const protocol::Module& module : dump.modules) {
    Descriptor file = recorded_file ? recorded_file(module.identity) : Descriptor();
    add(module, file.valid() ? std::move(file) : open_if_unchanged(module));
  }
  dwfl_report_end(session(), nullptr, nullptr);
}

void Symbols::add(const protocol::Module& module, Descriptor file) {
  std::vector<GElf_Phdr> loads = ElfFile(file.get()).segments();
  std::erase_if(loads, [](const GElf_Phdr& segment) { return segment.p_type != PT_LOAD; });
  const auto code = std::ranges::find_if(loads, [&](const GElf_Phdr& segment) {
    return (segment.p_flags & PF_X) != 0 && module.file_offset >= (segment.p_offset & -kPageSize) &&
           module.file_offset < segment.p_offset + segment.p_filesz;
  });
  if (code == loads.end()) return;
  const std::uint64_t bias = module.start - module.file_offset + code->p_offset - code->p_vaddr;
  // This is the start from which libdw arrives at the same bias.
  const std::uint64_t start = bias + (loads.front().p_vaddr & -loads.front().p_align);
  const std::uint64_t end = bias + loads.back().p_vaddr + loads.back().p_memsz;
  Dwfl_Module* added =
      start < end ? dwfl_report_module(session(), module.path.data(), start, end) : nullptr;
  if (added == nullptr) return;
  void** user_data = nullptr;
  dwfl_module_info(added, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = &files_.emplace_back(std::move(file));
}

const protocol::Module* Symbols::code_at(std::uint64_t address) const {
  for (const protocol::Module& module : dump_.modules) {
    if (address >= module.start && address < module.end) return &module;
  }
  return nullptr;
}

Frame Symbols::symbol_at(std::uint64_t address) const {
  Dwfl_Module* module = dwfl_addrmodule(session(), address);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  const char* path =
      dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  Dwarf_Addr bias = 0;
  if (address < start || address >= end || dwfl_module_getelf(module, &bias) == nullptr) {
    const protocol::Module* code = code_at(address);
    if (code == nullptr) return {.offset = address};
    return {.module = code->path.data(), .offset = address - code->start + code->file_offset};
  }
  GElf_Off into = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module, address, &into, &symbol, nullptr, nullptr, nullptr);
  // In stripped code, libdw offers the nearest label.
  return {.function = into < symbol.st_size || into == 0 ? demangled(name) : "",
          .module = path,
          .offset = address - bias};
}

Symbols::Function Symbols::function_at(std::uint64_t address) const {
  Dwfl_Module* module = is_code(address) ? dwfl_addrmodule(session(), address) : nullptr;
  Dwarf_Addr bias = 0;
  void** file = nullptr;
  if (dwfl_module_getelf(module, &bias) == nullptr) return {};
  dwfl_module_info(module, &file, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  const ElfFile elf(static_cast<Descriptor*>(*file)->get());
  // The symbol comes first, since a static executable has no table.
  GElf_Off into = 0;
  GElf_Sym symbol{};
  dwfl_module_addrinfo(module, address, &into, &symbol, nullptr, nullptr, nullptr);
  if (into < symbol.st_size)
    return {address - into, elf.read_at_address(address - into - bias, symbol.st_size)};
  const auto function = FunctionTable(elf).before(address - bias);
  if (!function || address - bias >= function->end) return {};
  return {function->start + bias,
          elf.read_at_address(function->start, function->end - function->start)};
}

bool Symbols::can_unwind(std::uint64_t address) const {
  Dwfl_Module* module = dwfl_addrmodule(session(), address);
  return std::ranges::any_of(
      std::array{dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}, [&](auto tables_of) {
        Dwarf_Addr bias = 0;
        Dwarf_CFI* tables = tables_of(module, &bias);
        Dwarf_Frame* row = nullptr;
        const bool is_found = dwarf_cfi_addrframe(tables, address - bias, &row) == 0;
        const Allocated<Dwarf_Frame> owned(row);
        return is_found;
      });
}

std::string Symbols::build_id_at(std::uint64_t address) const {
  Dwarf_Addr bias = 0;
  return build_id_of(dwfl_module_getelf(dwfl_addrmodule(session(), address), &bias));
}

Backtrace Symbols::frames_at(std::uint64_t address) const {
  Frame frame = symbol_at(address);
  frame.address = address;
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(dwfl_addrmodule(session(), address), &bias);
  Dwarf_Die unit;
  if (dwarf == nullptr || !find_unit(dwarf, address - bias, unit)) return {frame};
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address - bias)) {
    frame.file = shortened(dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &frame.line);
  }
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<Dwarf_Die> functions;
  find_functions(unit, address - bias, functions);

  Backtrace frames;
  for (Dwarf_Die& function : functions) {
    const std::string name = name_of(function);
    if (dwarf_tag(&function) == DW_TAG_subprogram) {
      // A symbol may be an alias, or have a suffix such as ".cold".
      if (!name.empty()) frame.function = name;
      break;
    }
    frames.emplace_back(frame).function = name;
    frames.back().is_inlined = true;
    frame.file =
        shortened(dwarf_filesrc(files, number_in(function, DW_AT_call_file), nullptr, nullptr));
    frame.line = static_cast<int>(number_in(function, DW_AT_call_line));
  }
  frames.push_back(frame);
  return frames;
}

}  // namespace mvx
