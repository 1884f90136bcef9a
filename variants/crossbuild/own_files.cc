#include "variants/crossbuild/own_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <string_view>

#include "variants/crossbuild/call_classes.h"
#include "variants/descriptors/table.h"
#include "variants/proc/proc_files.h"
#include "variants/report/modules.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::FileIdentity;
using protocol::FileUse;
using Path = Text<sizeof Message::text>;

constinit Range dynamic_linker;

const protocol::Build& own_build() { return the_variant.run().builds[the_variant.id()]; }

FileIdentity identify(const char* path) {
  struct stat status{};
  sys(SYS_newfstatat, AT_FDCWD, path, &status, 0);
  return {status.st_dev, status.st_ino};
}

// The path as it would be given without `directory`.
Path spell_out(const Replica& replica, int directory, std::string_view path) {
  Path whole;
  if (directory != AT_FDCWD && !interpose::begins(path, "/")) {
    const Descriptor& folder = descriptor_at(replica, directory);
    const bool is_real = replica.leads() || folder.state == Descriptor::State::kPrivate;
    auto name = is_real ? decltype(folder.name){} : folder.name;
    if (is_real) read_link(directory, name);
    whole << name.data() << "/";
  }
  return whole << path;
}

// Returns a descriptor or a negative number.
long locate(const Replica& replica, int directory, std::string_view given, FileUse use) {
  const protocol::Build& build = own_build();
  if (given.empty()) return -1;
  const Path path = spell_out(replica, directory, given);
  if (!build.files.may_have(interpose::after(given, given.rfind('/') + 1)) &&
      !build.files.may_have(identify(path.c_str())))
    return -1;
  // After a chroot, the program's paths are not the coordinator's.
  if (identify("/") != build.root) return -1;
  Path absolute;
  if (!interpose::begins(path.view(), "/")) {
    std::array<char, sizeof Message::text> folder;
    if (failed(sys(SYS_getcwd, folder.data(), folder.size()))) return -1;
    absolute << folder.data() << "/";
  }
  Message request = make_message(replica, Topic::kFetchOwnFile, (absolute << path.view()).view());
  request.index = static_cast<std::uint32_t>(use);
  const ScopedDescriptor file(Answer(request).take());
  // A program may count on getting the lowest free number.
  return file.valid() ? sys(SYS_fcntl, file.get(), F_DUPFD_CLOEXEC, kReservedEnd) : -1;
}

std::optional<std::size_t> index_of_link_flags(const Description& row) {
  for (const Meaning flags : {Meaning::kAtFlags, Meaning::kStatxFlags, Meaning::kAccessAtFlags}) {
    if (const auto index = row.index_of(flags)) return index;
  }
  return std::nullopt;
}

// The calls in question are in their canonical form, which mostly has a folder before the path.
long locate(const Call& call) {
  const Description& row = call.description;
  std::array<char, sizeof Message::text> path;
  if (row.paths.bits == 0 || class_of(row, call.arguments) != CallClass::kProbe ||
      failed(interpose::copy_string(path, call.path())))
    return -1;
  const auto flags = index_of_link_flags(row);
  const bool stays_at_link =
      row.does(Action::kReadLink) || (flags && (call.integer(*flags) & AT_SYMLINK_NOFOLLOW) != 0);
  const FileUse use = !row.does(Action::kOpen)
                          ? stays_at_link ? FileUse::kLookAtLink : FileUse::kLook
                      : is_in_dynamic_linker(call.thread()) ? FileUse::kRun
                                                            : FileUse::kRead;
  return locate(call.replica, *row.paths != 0 ? call.integer(0) : AT_FDCWD, path.data(), use);
}

bool is_about_own_process(const Call& call, bool opens) {
  if (!opens && !call.description.does(Action::kReadLink)) return false;
  const OwnFile file = find_own_file(call.replica, call.arguments[1]);
  if (file != OwnFile::kExecutable) return file != OwnFile::kNone;
  return own_build().has_own_program || (opens && has_own_files());
}

void mark_if_loading(Call& call) {
  const CallClass kind = class_of(call);
  const bool opens = kind == CallClass::kProbe && call.description.does(Action::kOpen);
  // What else a dynamic linker does is to say why it cannot go on, and exit.
  const bool loads = is_in_dynamic_linker(call.thread()) &&
                     (kind == CallClass::kProbe || kind == CallClass::kRead ||
                      call.description.does(Action::kClose));
  if (loads || (call.replica.is_crossbuild() && is_about_own_process(call, opens)) ||
      (has_own_files() && ScopedDescriptor(locate(call)).valid()))
    call.detail |= protocol::kLoads;
}

}  // namespace

void set_dynamic_linker(Range code) { dynamic_linker = code; }

bool is_in_dynamic_linker(const Thread& thread) {
  return dynamic_linker.contains(thread.registers.rip);
}

void mark_loading(Call& call) {
  if (unlikely(is_in_dynamic_linker(call.thread())) || call.replica.is_crossbuild() ||
      (call.description.paths.bits != 0 && unlikely(has_own_files())))
    out_of_line<mark_if_loading>(call);
}

std::optional<long> call_on_own_file(Call& call) {
  const ScopedDescriptor file(locate(call));
  if (!file.valid()) return std::nullopt;
  const Description& row = call.description;
  Arguments real = call.real;
  if (row.does(Action::kReadLink)) {
    const long size = sys(SYS_readlinkat, file.get(), "", real[2], real[3]);
    return size == -ENOENT ? -EINVAL : size;  // The first is the kernel's word for no link here.
  }
  // The link in /proc has to be followed. It leads to the very file, even if that is a link too.
  Text<48> link;
  real[*row.paths] = address_of((link << "/proc/thread-self/fd/" << file.get()).c_str());
  if (const auto flags = index_of_link_flags(row))
    real[*flags] &= ~std::uint64_t{AT_SYMLINK_NOFOLLOW};
  if (const auto flags = row.index_of(Meaning::kOpenFlags))
    real[*flags] &= ~std::uint64_t{O_NOFOLLOW};
  return interpose::checked_call(call.number, real);
}

std::optional<long> list_with_own_files(Call& call) {
  const auto folder = static_cast<int>(call.real[0]);
  if (has_old_entries(call) || sys(SYS_lseek, folder, 0, SEEK_CUR) != 0) return std::nullopt;
  protocol::DescriptorName path{};
  read_link(folder, path);
  const ScopedDescriptor own(locate(call.replica, AT_FDCWD, path.data(), FileUse::kList));
  // The rest of the buffer must have room for one of the machine's, or the listing would not move
  // on.
  constexpr long kLargestEntry = 280;
  const long size = own.valid() ? sys(SYS_lseek, own.get(), 0, SEEK_END) : 0;
  if (size <= 0 || size + kLargestEntry > static_cast<long>(call.amount(2))) return std::nullopt;
  const long rest = sys(call.number, folder, call.real[1] + size, call.amount(2) - size);
  return failed(rest) ? rest : sys(SYS_pread64, own.get(), call.real[1], size, 0) + rest;
}

long find_own_program(int directory, const char* path) {
  return locate(Replica::of(interpose::current_thread()), directory, path, FileUse::kRun);
}

long hide_overlay_in_link(const Call& call, long size) {
  const std::string_view folder = own_build().overlay.data();
  const Address target = call.arguments[2];
  const long skipped = std::ssize(folder);
  if (skipped == 0 || size <= skipped || load<char>(target + skipped) != '/' ||
      mvx_common_prefix(address_of(folder.data()), target, skipped) != skipped)
    return size;
  auto* text = reinterpret_cast<char*>(target);
  __builtin_memmove(text, text + skipped, size - skipped);
  __builtin_memset(text + size - skipped, 0, skipped);
  return size - skipped;
}

}  // namespace variants
