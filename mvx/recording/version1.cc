// Version 1 stored four kinds of entry as the bytes of structs. These are those structs as they
// were in that release, so they must never change. Its other kinds are the same as today's.
#include "mvx/recording/version1.h"

#include "mvx/recording/entries.h"

namespace mvx::recording {
namespace {

struct OldSettings {
  std::uint64_t blocked_signals, ignored_signals, stack_limit;
  std::array<std::uint64_t, 16> windows;
  std::array<struct stat, 3> streams;  // The kernel's layout on x86-64.
  std::uint8_t failover, lockstep, relaxed, rewrite, trap_cpuid, layouts_differ;
};

struct OldIdentity {
  std::uint64_t device, inode;
};

struct OldDetour {
  std::uint64_t offset;
  std::uint8_t kind, buffer_argument, size_argument, replaced_size, displacement_at, moved_size;
  std::array<std::uint8_t, 26> moved;
};

struct OldFile {
  OldIdentity identity;
  std::int64_t changed_at;
  std::uint8_t installed, needs_common_addresses;
  std::uint32_t detour_count;
  std::array<OldDetour, 80> detours;
  std::uint64_t searched_start, searched_end;
  std::uint8_t has_other_counter, has_other_cpuid;
  std::uint32_t site_count;
  std::array<std::uint32_t, 64> sites;
};

struct OldEnd {
  std::uint32_t cause;
  std::int32_t status;
};

static_assert(sizeof(OldSettings) == 592 && sizeof(OldFile) == 3512);

// Each of these throws std::out_of_range for an impossible count or number.
Settings upgrade(const OldSettings& old) {
  using enum protocol::Lockstep;
  return {old.blocked_signals,
          old.ignored_signals,
          old.stack_limit,
          old.windows,
          old.streams,
          old.failover != 0,
          std::array{kOff, kSensitive, kAll}.at(old.lockstep),
          old.relaxed != 0,
          old.rewrite != 0,
          old.trap_cpuid != 0,
          old.layouts_differ != 0};
}

protocol::FileIdentity upgrade(OldIdentity old) { return {old.device, old.inode}; }

protocol::Detour upgrade(const OldDetour& old) {
  using enum protocol::Detour::Kind;
  return {old.offset,
          std::array{kOutput, kSeed, kStaleInput, kInTurn, kSeedInEax}.at(old.kind),
          old.buffer_argument,
          old.size_argument,
          old.replaced_size,
          old.displacement_at,
          old.moved_size,
          old.moved};
}

protocol::KnownFile upgrade(const OldFile& old) {
  protocol::KnownFile file{upgrade(old.identity),
                           old.changed_at,
                           old.installed != 0,
                           old.needs_common_addresses != 0,
                           false,
                           false,
                           old.detour_count,
                           {},
                           {}};
  for (std::size_t i = 0; i < old.detour_count; ++i)
    file.detours.at(i) = upgrade(old.detours.at(i));
  file.sites = {old.searched_start,       old.searched_end, old.has_other_counter != 0,
                old.has_other_cpuid != 0, old.site_count,   old.sites};
  return file;
}

End upgrade(OldEnd old) {
  using enum End::Cause;
  return {std::array{kExit, kSizeLimit, kWriteError, kPromotion}.at(old.cause), old.status};
}

template <typename Old>
std::string upgrade_body(std::string_view body) try {
  return body.size() == sizeof(Old) ? encode(upgrade(value_in<Old>(body))) : "";
} catch (const std::out_of_range&) {
  return "";
}

}  // namespace

std::string upgrade_from_version1(Kind kind, std::string_view body) {
  if (kind == Kind::kSettings) return upgrade_body<OldSettings>(body);
  if (kind == Kind::kFile) return upgrade_body<OldFile>(body);
  if (kind == Kind::kSymbols) return upgrade_body<OldIdentity>(body);
  return kind == Kind::kEnd ? upgrade_body<OldEnd>(body) : std::string(body);
}

}  // namespace mvx::recording
