#include "interpose/code_writer.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "interpose/protection.h"

namespace interpose {
namespace {

constexpr std::size_t kCacheLine = 64;

struct OpenPages {
  bool wanted = false;
  std::size_t count = 0;
  std::array<Range, 32> ranges{};

  std::span<const Range> all() const { return std::span(ranges).first(count); }
};
constinit OpenPages open_pages;

void close_pages() {
  for (const Range pages : open_pages.all())
    sys(SYS_mprotect, pages.start, pages.size(), kCodeProtection);
  open_pages.count = 0;
}

void store_bytes(Address address, Code bytes) {
  if (bytes.size() == kSiteSize) {
    const auto both = static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8);
    asm volatile("movw %1, (%0)" : : "r"(address), "r"(both) : "memory");
  } else {
    std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(address));
  }
}

}  // namespace

bool map_through_file(Range pages, bool keep_contents, Address address, Code bytes) {
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < pages.size()) return false;  // Or the program would get SIGXFSZ.
  const ScopedDescriptor file(sys(SYS_memfd_create, "mvx-code", MFD_CLOEXEC));
  if (!file.valid()) return false;
  const long filled = keep_contents ? sys(SYS_write, file.get(), pages.start, pages.size())
                                    : sys(SYS_ftruncate, file.get(), pages.size());
  return !failed(filled) &&
         !failed(
             sys(SYS_pwrite64, file.get(), bytes.data(), bytes.size(), address - pages.start)) &&
         !failed(sys(SYS_mmap, pages.start, pages.size(), kCodeProtection,
                     MAP_PRIVATE | (keep_contents ? MAP_FIXED : MAP_FIXED_NOREPLACE), file.get(),
                     0));
}

bool write_code(Address address, Code bytes) {
  if (is_isolated)
    return guarded::protect(pages_of(address, bytes.size()), kCodeProtection) == 0 &&
           guarded::write_code(address, bytes);
  const Range pages = pages_of(address, bytes.size());
  const bool would_tear =
      !open_pages.wanted && bytes.size() == kSiteSize && address % kCacheLine == kCacheLine - 1;
  const bool is_open = std::ranges::count(open_pages.all(), pages) != 0;
  const bool can_stay_open =
      open_pages.wanted && pages.size() == kPageSize && open_pages.count < open_pages.ranges.size();
  // Any other way of writing leaves the pages closed, whatever they were.
  if (would_tear || (!is_open && !can_stay_open)) close_pages();
  if (would_tear || (!is_open && failed(sys(SYS_mprotect, pages.start, pages.size(),
                                            kCodeProtection | PROT_WRITE)))) {
    return map_through_file(pages, true, address, bytes);
  }
  store_bytes(address, bytes);
  if (is_open) return true;
  if (can_stay_open) {
    open_pages.ranges[open_pages.count++] = pages;
  } else {
    sys(SYS_mprotect, pages.start, pages.size(), kCodeProtection);
  }
  return true;
}

CodeBatch::CodeBatch() { open_pages.wanted = true; }

CodeBatch::~CodeBatch() {
  close_pages();
  open_pages.wanted = false;
}

bool map_code(Range pages, Address address, Code bytes) {
  if (is_isolated)
    return !failed(map_pages(pages, kCodeProtection,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE)) &&
           (bytes.empty() || guarded::write_code(address, bytes));
  const long result = sys(SYS_mmap, pages.start, pages.size(), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0);
  if (failed(result)) return false;
  store_bytes(address, bytes);
  if (!failed(sys(SYS_mprotect, pages.start, pages.size(), kCodeProtection))) return true;
  sys(SYS_munmap, pages.start, pages.size());
  return map_through_file(pages, false, address, bytes);
}

}  // namespace interpose
