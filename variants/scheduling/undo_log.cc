#include "variants/scheduling/undo_log.h"

#include <sys/mman.h>

#include "interpose/protection.h"
#include "interpose/vector_state.h"
#include "interpose/x86/processor_state.h"
#include "variants/memory/access_limits.h"
#include "variants/memory/file_contents.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/write_watch.h"
#include "variants/scheduling/state_digest.h"
#include "variants/state/buffer.h"

namespace variants {
namespace {

// Each page that is opened may split a mapping in three, and the kernel limits their number.
constexpr std::size_t kMostPages = 8192;

struct LoggedPage {
  Address address;
  PageWords words;
};

constinit bool is_logging = false;
constinit Range code_pages;
constinit Buffer pages;
constinit interpose::Registers registers{};
constinit Buffer vector_state;

// Mirrors keep copies of their own. The first stack may grow, and is copied at once.
bool is_protected(const interpose::Mapping& mapping) {
  return (mapping.attributes.protection & PROT_WRITE) != 0 && !is_watched(mapping) &&
         !mapping.range.contains(interpose::stack_top() - 1);
}

void copy_pages(Range range) {
  for (Address address = range.start; address < range.end; address += kPageSize) {
    auto* page = reinterpret_cast<LoggedPage*>(pages.extend(sizeof(LoggedPage)));
    page->address = address;
    if (!copy_from_program(page->words.data(), address, kPageSize))
      pages.drop_back(sizeof(LoggedPage));
  }
}

// Returns whether the kernel has allowed it all.
bool set_protections(int removed) {
  bool has_worked = true;
  for (const interpose::Mapping mapping : interpose::address_map().all()) {
    if (!is_protected(mapping)) continue;
    for_each_limited_part(mapping, [&](Range part, int protection) {
      if ((protection & PROT_WRITE) != 0)
        has_worked &= !failed(interpose::protect_pages(part, (protection | PROT_READ) & ~removed));
    });
  }
  return has_worked;
}

}  // namespace

bool start_undo_log(Replica& replica, Range code) {
  // A program may send stale bytes from below its stack pointer, and they must be the leader's.
  constexpr std::size_t kStaleStack = 32 * kKiB;
  collect_own_stores(replica);
  is_logging = true;
  code_pages = code;
  registers = replica.thread.registers;
  vector_state.clear();
  interpose::save_own_vector_state(vector_state.extend(interpose::saved_vector_state_size()));
  const Range stack = live_part_of_first_stack(replica);
  copy_pages({interpose::align_down(stack.start - kStaleStack), stack.end});
  copy_pages(code);
  if (set_protections(PROT_WRITE)) return true;
  end_undo_log();
  return false;
}

bool log_page(Address address) {
  const interpose::Mapping* mapping = is_logging ? interpose::address_map().find(address) : nullptr;
  if (mapping == nullptr || !is_protected(*mapping) || code_pages.contains(address)) return false;
  const Range page = interpose::pages_of(address, 1);
  const auto open = [&] {
    return !failed(interpose::protect_pages(page, mapping->attributes.protection));
  };
  // Closing all pages again merges their mappings. A page's first copy is the one that counts.
  if (!open() && !(set_protections(PROT_WRITE) && open())) return false;
  if (!mapping->attributes.shared || lies_within_file(page.start)) copy_pages(page);
  return true;
}

std::size_t logged_page_count() { return pages.as<LoggedPage>().size(); }

bool is_undo_log_full() { return logged_page_count() >= kMostPages; }

std::optional<std::uint64_t> digest_of_logged_state(const Thread& thread) {
  constexpr std::size_t kMostDigested = 64;
  if (logged_page_count() > kMostDigested || has_open_pages()) return std::nullopt;
  const interpose::GeneralRegisters general = interpose::general_registers(thread.registers);
  const interpose::VectorRegisters vectors = interpose::vector_registers();
  std::uint64_t digest =
      digest_of(std::as_bytes(std::span(general)), digest_of(std::as_bytes(std::span(vectors))));
  PageWords words;
  for (const LoggedPage& page : pages.as<LoggedPage>()) {
    if (copy_from_program(words.data(), page.address, kPageSize))
      digest = digest_of(std::as_bytes(std::span(words)), digest);
  }
  return digest;
}

void undo(Replica& replica) {
  set_protections(0);
  for (std::size_t i = logged_page_count(); i-- > 0;) {
    const LoggedPage& page = pages.as<LoggedPage>()[i];
    copy_to_program(page.address, page.words.data(), kPageSize);
  }
  undo_uncollected_stores();
  replica.thread.registers = registers;
  interpose::restore_own_vector_state(vector_state.data());
  is_logging = false;
  pages.clear();
}

void end_undo_log() {
  if (std::exchange(is_logging, false)) set_protections(0);
  pages.clear();
}

}  // namespace variants
