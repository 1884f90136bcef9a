#include "mvx/file_store.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "mvx/detour_finder.h"
#include "mvx/site_finder.h"

namespace mvx {
namespace {

// Package managers replace what is in these by renaming, which leaves an open file as it was.
constexpr std::string_view kInstallFolders[] = {"/usr/", "/lib",        "/bin/",           "/sbin/",
                                                "/opt/", "/nix/store/", "/etc/ld.so.cache"};
// Copying a file this large for each mapping would cost too much.
constexpr off_t kLargeFile = off_t{32} << 20;

bool is_installed(int file, const struct stat& status) {
  std::error_code ignored;
  const std::string path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file), ignored);
  if (std::ranges::any_of(kInstallFolders,
                          [&](std::string_view folder) { return path.starts_with(folder); }))
    return true;
  struct statvfs file_system{};
  return status.st_size >= kLargeFile ||
         (fstatvfs(file, &file_system) == 0 && (file_system.f_flag & ST_RDONLY) != 0);
}

}  // namespace

void FileStore::offer(Descriptor file) {
  struct stat status{};
  if (known_files_.size() == protocol::kMaxKnownFiles || fstat(file.get(), &status) != 0) return;
  protocol::KnownFile& known = run_.known_files[known_files_.size()];
  known.identity = {status.st_dev, status.st_ino};
  known.changed_at = status.st_ctim.tv_sec * ringbuf::kSecond + status.st_ctim.tv_nsec;
  known.installed = is_installed(file.get(), status);
  const ElfFile elf(file.get());
  find_functions(elf, {.layouts_differ = layouts_differ_, .relaxed = run_.relaxed}, known);
  if (run_.rewrite) known.sites = find_instruction_sites(elf);
  known_files_.push_back(known.installed ? std::move(file) : Descriptor());
  run_.known_file_count.store(known_files_.size(), std::memory_order_release);
}

int FileStore::known_file(std::uint32_t index) const {
  return index < known_files_.size() ? known_files_[index].get() : -1;
}

int FileStore::mirror(unsigned variant, std::uint32_t index, std::uint32_t generation) {
  if (index >= protocol::kMaxMirrors) return -1;
  // A follower comes to the generations in order, so it is done with the one before.
  Mirror& mirror = mirrors_[variant][index];
  if (mirror.generation != generation)
    mirror = {generation, Descriptor(memfd_create("mvx-mirror", MFD_CLOEXEC))};
  return mirror.file.get();
}

void FileStore::drop_mirrors(unsigned variant) { mirrors_.erase(variant); }

}  // namespace mvx
