#include "mvx/arena/file_store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "mvx/arena/file_cache.h"
#include "mvx/base/resources.h"
#include "mvx/base/system.h"
#include "mvx/elf/detour_finder.h"

namespace mvx {
namespace {

// Package managers replace what is in these by renaming, which leaves an open file as it was.
constexpr std::string_view kInstallFolders[] = {"/usr/", "/lib",        "/bin/",           "/sbin/",
                                                "/opt/", "/nix/store/", "/etc/ld.so.cache"};
// Copying a file this large for each mapping would cost too much.
constexpr off_t kLargeFile = off_t{32} << 20;

bool is_installed(int file, const struct stat& status) {
  const std::string path = link_of(file);
  if (std::ranges::any_of(kInstallFolders,
                          [&](std::string_view folder) { return path.starts_with(folder); }))
    return true;
  struct statvfs file_system{};
  return status.st_size >= kLargeFile ||
         (fstatvfs(file, &file_system) == 0 && (file_system.f_flag & ST_RDONLY) != 0);
}

// File times come from the coarse clock, so until that moves on, a file can change and keep its
// time. A time in the future is not waited for.
void await_tick_after(std::int64_t changed_at) {
  while (nanoseconds_on(CLOCK_REALTIME_COARSE) <= changed_at &&
         changed_at <= nanoseconds_on(CLOCK_REALTIME))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool is_writable(const Descriptor& file) {
  return (fcntl(file.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
}

// A file that is left out of the table is copied to the followers and has its instructions trapped,
// which is only slower. One whose functions have to be detoured cannot do without, so the last
// places are kept for those.
std::size_t places_open_to(const protocol::KnownFile& known) {
  if (known.detour_count != 0 || known.needs_common_addresses || known.needs_code_layout ||
      known.needs_common_image)
    return protocol::kMaxKnownFiles;
  return protocol::kMaxKnownFiles - (known.sites.count != 0 ? 128 : 256);
}

void copy_segment(int id, int to) {
  shmid_ds segment{};
  const void* start = shmat(id, nullptr, SHM_RDONLY);
  if (shmctl(id, IPC_STAT, &segment) != 0 || start == MAP_FAILED) return;
  for (ssize_t done = 0, step = 1; step > 0; done += step)
    step = write(to, static_cast<const char*>(start) + done, segment.shm_segsz - done);
  shmdt(start);
}

void copy_file(int from, int to) {
  for (off_t offset = 0; sendfile(to, from, &offset, INT32_MAX) > 0;) {
  }
}

}  // namespace

FileStore::FileStore(protocol::Run& run, const RunOptions& options)
    : run_(run), options_(options), first_tick_(nanoseconds_on(CLOCK_REALTIME_COARSE)) {
  if (run.settings.rewrite && !run.settings.is_replay && run.followers.members != 0 &&
      options.file_cache == nullptr)
    usual_sites_.start_searching();
}

void FileStore::add_source(std::uint32_t index, std::uint32_t generation, Descriptor file) {
  if (index >= protocol::kMaxMirrors) return;
  Mirror& source = sources_[index];
  // An open file would get in the way of the program's leases, and of executing it.
  if (!run_.settings.failover) {
    source = {generation, reopen(file.get(), O_PATH)};
    return;
  }
  // Within a generation, a descriptor is replaced only if it is read-only and for the same file.
  if (source.generation == generation &&
      (is_writable(source.file) ||
       !is_same_file(status_of(source.file.get()), status_of(file.get()))))
    return;
  // The file is opened again, since holding the program's open file would keep its flock alive.
  Descriptor again = reopen(file.get(), is_writable(file) ? O_RDWR : O_RDONLY);
  source = {generation, again.valid() ? std::move(again) : std::move(file)};
}

int FileStore::source(std::uint32_t index) const {
  const auto found = sources_.find(index);
  return found != sources_.end() ? found->second.file.get() : -1;
}

void FileStore::tidy_sources(const protocol::Arena& arena) {
  std::erase_if(sources_, [&](const auto& entry) { return !arena.is_mirror_mapped(entry.first); });
}

void FileStore::adopt_mirror(unsigned variant, std::uint32_t index, std::uint32_t generation,
                             Descriptor file) {
  mirrors_[variant][index] = {generation, std::move(file)};
}

void FileStore::fill_mirrors(unsigned variant, const protocol::Arena& arena) {
  drop_mirrors(variant);
  for (std::uint32_t index = 0; index < run_.mirror_limit; ++index) {
    if (!arena.is_mirror_mapped(index)) continue;
    const protocol::Mirror& real = run_.mirrors[index];
    const int copy = mirror(variant, index, real.generation);
    if (real.identity.device == protocol::kSegmentDevice) {
      copy_segment(static_cast<int>(real.identity.inode), copy);
    } else {
      copy_file(source(index), copy);
    }
  }
}

protocol::KnownFile FileStore::examine(int file, const ElfFile& elf) const {
  const protocol::Settings& settings = run_.settings;
  const Needs needs{.layouts_differ = options_.layout != Layout::kSame || settings.has_other_builds,
                    .relaxed = settings.relaxed,
                    .has_other_builds = settings.has_other_builds,
                    .chooses_layout = options_.layout == Layout::kAuto,
                    .continues = settings.continues,
                    .fills_heap = options_.fills_heap};
  const FileCache* cache = options_.file_cache;
  if (const auto* cached = cache != nullptr ? cache->find(version_of(file), needs) : nullptr)
    return *cached;
  protocol::KnownFile known;
  apply_quirks(elf, link_of(file), options_.quirks, needs, known);
  if (settings.rewrite) known.sites = usual_sites_.find(file, elf);
  if (cache != nullptr) cache->add(version_of(file), needs, known);
  return known;
}

void FileStore::offer(Descriptor file) {
  const std::scoped_lock lock(mutex_);
  // In a replay, the recording's files fill the table from the start, so these go from the end.
  const std::uint32_t index =
      run_.settings.is_replay ? run_.first_known_file - 1 : run_.known_file_count.load();
  struct stat status{};
  if (turned_down_.contains(version_of(file.get())) || fstat(file.get(), &status) != 0) return;
  const std::int64_t changed_at = to_nanoseconds(status.st_ctim);
  await_tick_after(changed_at);
  const ElfFile elf(file.get());
  protocol::KnownFile known = examine(file.get(), elf);
  known.identity = {status.st_dev, status.st_ino};
  known.changed_at = changed_at;
  known.installed =
      changed_at < first_tick_ && is_installed(file.get(), status) && may_keep(file.get());
  if (known_files_.size() >= places_open_to(known) || known_files_.contains(index)) {
    turned_down_.insert(version_of(file.get()));
    if (known.detour_count != 0 && !std::exchange(has_said_full_, true)) {
      say("the program maps too many different libraries with random generators or locks, so "
          "followers may diverge");
    }
    return;
  }
  run_.known_files[index] = known;
  // A program that is not installed comes as snapshots, but a report needs its symbols too.
  if (on_new_file)
    on_new_file(index, Descriptor(known.installed || elf.get() != nullptr ? dup(file.get()) : -1));
  known_files_[index] = known.installed ? std::move(file) : Descriptor();
  run_.settings.is_replay ? --run_.first_known_file : ++run_.known_file_count;
}

void FileStore::add_recorded(std::uint32_t index, const protocol::KnownFile& known,
                             Descriptor contents) {
  const std::scoped_lock lock(mutex_);
  if (known_files_.contains(index))
    throw Error("the recording and the follower map too many files");
  run_.known_files[index] = known;
  known_files_[index] = reopen(contents.get(), O_RDONLY);
}

void FileStore::add_symbols(protocol::FileIdentity identity, Descriptor contents) {
  const std::scoped_lock lock(mutex_);
  symbols_[{identity.device, identity.inode}] = std::move(contents);
}

Descriptor FileStore::recorded_file(protocol::FileIdentity identity) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = symbols_.find({identity.device, identity.inode}); found != symbols_.end())
    return reopen(found->second.get(), O_RDONLY);
  for (const auto& [index, file] : known_files_) {
    if (index < run_.first_known_file && run_.known_files[index].identity == identity)
      return reopen(file.get(), O_RDONLY);
  }
  return {};
}

int FileStore::known_file(std::uint32_t index) const {
  const std::scoped_lock lock(mutex_);
  const auto found = known_files_.find(index);
  return found != known_files_.end() ? found->second.get() : -1;
}

int FileStore::mirror(unsigned variant, std::uint32_t index, std::uint32_t generation) {
  if (index >= protocol::kMaxMirrors) return -1;
  // A follower comes to the generations in order, so it is done with the one before.
  Mirror& mirror = mirrors_[variant][index];
  if (mirror.generation != generation)
    mirror = {generation, Descriptor(memfd_create("mvx-mirror", MFD_CLOEXEC))};
  return mirror.file.get();
}

Descriptor FileStore::private_copy(unsigned variant, const std::string& path) {
  constexpr std::size_t kMostKept = 256;
  auto& copies = private_copies_[variant];
  if (copies.size() == kMostKept && !copies.contains(path)) copies.erase(copies.begin());
  const auto [copy, is_fresh] = copies.try_emplace(path);
  if (is_fresh) copy->second = Descriptor(memfd_create("mvx-private", MFD_CLOEXEC));
  Descriptor opened = reopen(copy->second.get(), O_RDWR);
  lseek(opened.get(), is_fresh ? 1 : 0, SEEK_SET);
  return opened;
}

void FileStore::drop_mirrors(unsigned variant) {
  mirrors_.erase(variant);
  private_copies_.erase(variant);
}

}  // namespace mvx
