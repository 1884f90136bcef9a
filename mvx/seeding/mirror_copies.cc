#include "mvx/seeding/mirror_copies.h"

#include <sys/mman.h>
#include <sys/sendfile.h>

#include <bit>

#include "mvx/base/error.h"
#include "mvx/base/file.h"

namespace mvx {
namespace {

constexpr off_t kPageSize = protocol::PageStores::kSize;

Descriptor make_mirror(off_t size) {
  Descriptor mirror(check(memfd_create("mvx-mirror", MFD_CLOEXEC), "cannot copy a mapped file"));
  check(ftruncate(mirror.get(), size), "cannot copy a mapped file");
  return mirror;
}

void copy_range(int from, int to, off_t start, off_t end) {
  while ((start = lseek(from, start, SEEK_DATA)) >= 0 && start < end) {
    const off_t size = std::min(lseek(from, start, SEEK_HOLE), end) - start;
    lseek(to, start, SEEK_SET);
    if (check(sendfile(to, from, &start, size), "cannot copy a mapped file") == 0) return;
  }
}

// See variants/memory/fills.h.
void copy_filled_pages(const protocol::Run& run, std::uint32_t index, int from, int to) {
  for (const protocol::FilledPages& entry : run.filled_pages) {
    if (entry.mirror != index || entry.generation != run.mirrors[index].generation) continue;
    auto start = static_cast<off_t>(entry.region) * 64 * kPageSize;
    for (std::uint64_t pages = entry.pages; pages != 0;) {
      const int first = std::countr_zero(pages);
      const int count = std::countr_one(pages >> first);
      copy_range(from, to, start + first * kPageSize, start + (first + count) * kPageSize);
      pages &= ~(UINT64_MAX >> (64 - count) << first);
    }
  }
}

}  // namespace

std::map<std::uint32_t, Snapshot::Mirror> copy_mirrors(const Supervisor& supervisor) {
  const protocol::Run& run = supervisor.arena.run();
  std::map<std::uint32_t, Snapshot::Mirror> copies;
  for (std::uint32_t index = 0; index < std::min<std::size_t>(run.mirror_limit, run.mirrors.size());
       ++index) {
    const protocol::Mirror& mirror = run.mirrors[index];
    // The images have all of a System V segment.
    if (!supervisor.arena.is_mirror_mapped(index) ||
        mirror.identity.device == protocol::kSegmentDevice)
      continue;
    const Descriptor source = reopen(supervisor.file_store.source(index), O_RDONLY);
    if (!source.valid()) throw_errno("cannot read a file that the program has mapped");
    const off_t size = status_of(source.get()).st_size;
    Descriptor copy = make_mirror(size);
    if (mirror.filled_end != 0) copy_filled_pages(run, index, source.get(), copy.get());
    copy_range(source.get(), copy.get(), static_cast<off_t>(mirror.unsent_end), size);
    copies[index] = {mirror.generation, std::move(copy)};
  }
  return copies;
}

Descriptor copy_of_file(int file) {
  const off_t size = status_of(file).st_size;
  Descriptor copy = make_mirror(size);
  if (file >= 0) copy_range(file, copy.get(), 0, size);
  return copy;
}

}  // namespace mvx
