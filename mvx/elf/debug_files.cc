#include "mvx/elf/debug_files.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <vector>

#include "mvx/base/file.h"
#include "mvx/base/text.h"
#include "mvx/elf/elf_file.h"

namespace mvx {
namespace {

constexpr char kDebugRoot[] = "/usr/lib/debug";

GElf_Word checksum_of(const Descriptor& file) {
  std::array<Bytef, 16384> buffer;
  uLong checksum = 0;
  off_t offset = 0;
  for (ssize_t size = 0; (size = pread(file.get(), buffer.data(), buffer.size(), offset)) > 0;) {
    checksum = crc32(checksum, buffer.data(), size);
    offset += size;
  }
  return checksum;
}

std::vector<std::string> places_to_look(const std::string& path, const std::string& build_id,
                                        const char* link) {
  const std::string root = kDebugRoot;
  std::vector<std::string> places;
  if (!build_id.empty())
    places.push_back(root + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) +
                     ".debug");
  if (link != nullptr) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    for (const std::string& prefix : {folder, folder + ".debug/", root + folder})
      if (prefix + link != path) places.push_back(prefix + link);
  }
  return places;
}

}  // namespace

std::string build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = elf == nullptr ? 0 : dwelf_elf_gnu_build_id(elf, &bytes);
  return size <= 0
             ? ""
             : bytes_to_hex({static_cast<const char*>(bytes), static_cast<std::size_t>(size)});
}

int find_debug_file(Dwfl_Module* module, void** /*user_data*/, const char* name,
                    Dwarf_Addr /*start*/, const char* /*file_name*/, const char* link,
                    GElf_Word link_checksum, char** found_name) {
  Dwarf_Addr bias = 0;
  dwfl_module_info(module, nullptr, nullptr, nullptr, &bias, nullptr, nullptr, nullptr);
  // With DWARF loaded, the request is for the shared file of dwz, which libdw can find by itself.
  if (bias != static_cast<Dwarf_Addr>(-1)) return -1;

  const std::string build_id = build_id_of(dwfl_module_getelf(module, &bias));
  for (const std::string& path : places_to_look(name, build_id, link)) {
    const Descriptor file = open_regular_file(path);
    if (!file.valid()) continue;
    if (build_id.empty() ? checksum_of(file) == link_checksum
                         : build_id_of(ElfFile(file.get()).get()) == build_id) {
      *found_name = strdup(path.c_str());
      return fcntl(file.get(), F_DUPFD_CLOEXEC, 0);
    }
  }
  return -1;
}

}  // namespace mvx
