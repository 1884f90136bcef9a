#include "mvx/elf/usual_sites.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "mvx/base/resources.h"

namespace mvx {

void UsualSites::start_searching() {
  if (!has_processes_to_spare()) return;

  for (const std::uintptr_t inside :
       {getauxval(AT_BASE), reinterpret_cast<std::uintptr_t>(&getpid)}) {
    Dl_info module{};
    if (dladdr(reinterpret_cast<const void*>(inside), &module) == 0) continue;
    Descriptor file(open(module.dli_fname, O_RDONLY | O_CLOEXEC));
    if (!file.valid()) continue;
    const FileVersion version = version_of(file.get());
    // Where no thread may be started, the search waits until it is needed.
    searches_[version] = std::async([kept = std::move(file)]() mutable {
      const Descriptor searched = std::move(kept);
      return find_instruction_sites(ElfFile(searched.get()));
    });
  }
}

protocol::InstructionSites UsualSites::find(int file, const ElfFile& elf) const {
  const auto search = searches_.find(version_of(file));
  return search != searches_.end() ? search->second.get() : find_instruction_sites(elf);
}

}  // namespace mvx
