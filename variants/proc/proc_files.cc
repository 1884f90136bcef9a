#include "variants/proc/proc_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <string_view>

#include "variants/descriptors/kinds.h"
#include "variants/descriptors/table.h"
#include "variants/engine/pipeline.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::after;
using interpose::first;

// What the kernel gets in place of a path of the current call.
MVX_PER_THREAD PerThread<std::optional<Text<96>>> redirected_paths;

// "/proc/", a process, perhaps "task/" and a thread, and one more name.
class ProcPath {
 public:
  explicit ProcPath(Address path) {
    constexpr std::string_view kPrefix = "/proc/";
    if (mvx_common_prefix(address_of(kPrefix.data()), path, kPrefix.size()) != kPrefix.size())
      return;
    const long size = interpose::copy_string(storage_, path);
    if (failed(size)) return;
    std::string_view rest =
        after({storage_.data(), static_cast<std::size_t>(size)}, kPrefix.size());
    const auto next = [&rest] {
      const std::string_view name = first(rest, rest.find('/'));
      rest = after(rest, name.size() + 1);
      return name;
    };
    process_ = next();
    if (interpose::begins(rest, "task/")) {
      next();
      thread_ = next();
    }
    file_ = rest;
  }

  std::string_view file() const { return file_; }
  std::optional<int> tid() const { return interpose::parse_decimal(thread_); }
  std::optional<int> pid() const { return interpose::parse_decimal(process_); }
  bool is_own(const Replica& replica) const {
    return process_ == "self" || process_ == "thread-self" ||
           pid() == static_cast<int>(replica.process->pid);
  }

 private:
  std::array<char, 64> storage_;
  std::string_view process_;
  std::string_view thread_;
  std::string_view file_;
};

int executable_of(pid_t real_pid) {
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; slot < arena.slots_used(); ++slot) {
    const int descriptor = arena.ring(slot).executable_descriptor;
    if (descriptor > 0 && arena.slot(the_variant.id(), slot).real_pid == real_pid)
      return descriptor;
  }
  return -1;
}

// Whether `directory` lists the descriptors of a process that has them where this one does.
bool lists_monitor_descriptors(const Call& call, int directory) {
  struct statfs file_system{};
  sys(SYS_fstatfs, directory, &file_system);
  if (file_system.f_type != PROC_SUPER_MAGIC) return false;
  const int image = call.replica.hidden()[Hidden::kImage];
  Text<32> name;
  name << "../fd/" << image;
  struct stat ours{};
  struct stat listed{};
  sys(SYS_fstat, image, &ours);
  sys(SYS_newfstatat, directory, name.c_str(), &listed, 0);
  return ours.st_dev == listed.st_dev && ours.st_ino == listed.st_ino;
}

// Returns the new size.
long drop_hidden_entries(const Call& call, long size) {
  constexpr std::size_t kLengthOffset = offsetof(dirent64, d_reclen);
  const std::size_t name_offset = offsetof(dirent64, d_name) - (has_old_entries(call) ? 1 : 0);
  const Address buffer = call.arguments[1];
  std::optional<bool> applies;
  for (long at = 0; at < size;) {
    const auto length = load<std::uint16_t>(buffer + at + kLengthOffset).value_or(size);
    std::array<char, 12> name;
    const long name_size = interpose::copy_string(name, buffer + at + name_offset);
    const auto number =
        failed(name_size)
            ? std::nullopt
            : interpose::parse_decimal({name.data(), static_cast<std::size_t>(name_size)});
    const bool hidden =
        number && (call.replica.hidden().contains(*number) ||
                   (settings().has_other_builds && *number < descriptor_table_end() &&
                    descriptor_at(call.replica, *number).state == Descriptor::State::kReserved));
    if (hidden && !applies) applies = lists_monitor_descriptors(call, call.integer(0));
    if (hidden && *applies) {
      size -= length;
      mvx_copy(buffer + at, buffer + at + length, size - at);
    } else {
      at += std::max<long>(length, 1);
    }
  }
  return size;
}

// Calls `visit(start, end, line)` for each line of a maps file.
template <typename Visit>
void for_each_mapping(std::span<char> text, Visit visit) {
  const auto parse = [](std::span<char>& rest) {
    Address value = 0;
    for (; !rest.empty() && rest[0] != '-' && rest[0] != ' '; rest = rest.subspan(1)) {
      value = value << 4 | (rest[0] >= 'a' ? rest[0] - 'a' + 10 : rest[0] - '0');
    }
    if (!rest.empty()) rest = rest.subspan(1);
    return value;
  };
  while (!text.empty()) {
    const std::span line = text.first(
        std::min<std::size_t>(std::ranges::find(text, '\n') - text.begin() + 1, text.size()));
    text = text.subspan(line.size());
    std::span rest = line;
    const Address start = parse(rest);
    visit(Range{start, parse(rest)}, line);
  }
}

std::size_t drop_monitor_mappings(std::span<char> text) {
  std::size_t size = 0;
  for_each_mapping(text, [&](Range range, std::span<char> line) {
    if (interpose::overlaps_monitor(range)) return;
    __builtin_memmove(&text[size], line.data(), line.size());
    size += line.size();
  });
  return size;
}

// In /proc/self/maps an address has twelve digits, of which the first two name its window.
void make_mappings_own(std::span<char> text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for_each_mapping(text, [&](Range range, std::span<char> line) {
    if (!the_variant.in_leader_window(range.start)) return;
    line[0] = line[13] = kDigits[the_variant.window() >> 44];
    line[1] = line[14] = kDigits[the_variant.window() >> 40 & 15];
  });
}

void make_words_own(std::span<char> bytes) {
  for (Address& word :
       std::span(reinterpret_cast<Address*>(bytes.data()), bytes.size() / sizeof(Address))) {
    word = the_variant.from_leader(word);
  }
}

std::size_t read_all(int descriptor, std::span<char> buffer) {
  std::size_t size = 0;
  for (long got = 0; (got = sys(SYS_pread64, descriptor, buffer.data() + size, buffer.size() - size,
                                size)) > 0;) {
    size += got;
  }
  return size;
}

long make_file(std::span<const char> contents) {
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (contents.size() > limit.rlim_cur) return -EFBIG;
  const long file = sys(SYS_memfd_create, "mvx-copy", MFD_CLOEXEC);
  sys(SYS_pwrite64, file, contents.data(), contents.size(), 0);
  return file;
}

void redirect_to_real_pids(Call& call, std::size_t index, const ProcPath& path) {
  if (!pids_are_aliased() || (!path.pid() && !path.tid())) return;
  Text<96>& real = *redirected_paths.of(call.replica);
  real << "/proc/";
  path.pid() ? real << translate_pid(*path.pid()) : real << "self";
  if (path.tid()) real << "/task/" << translate_pid(*path.tid());
  call.real[index] = address_of((real << "/" << path.file()).c_str());
}

OwnFile own_file_at(const Replica& replica, Address path) {
  const ProcPath parsed(path);
  if (parsed.file().empty() || !parsed.is_own(replica)) return OwnFile::kNone;
  if (parsed.file() == "exe") return OwnFile::kExecutable;
  if (parsed.file() == "maps") return OwnFile::kMaps;
  if (parsed.file() == "auxv") return OwnFile::kAuxiliaryVector;
  return parsed.file() == "mem" ? OwnFile::kMemory : OwnFile::kNone;
}

}  // namespace

bool may_be_in_proc(Address path) {
  return likely(path != 0) &&
         unlikely(load<std::uint32_t>(path) ==
                  std::bit_cast<std::uint32_t>(std::array{'/', 'p', 'r', 'o'}));
}

bool is_redirected(const Call& call) {
  const auto& real = redirected_paths.of(call.replica);
  return real && std::ranges::count(call.real, address_of(real->c_str())) != 0;
}

void redirect_proc_path(Call& call, std::size_t index) {
  if (is_redirected(call)) return;
  Text<96>& real = redirected_paths.of(call.replica).emplace();
  const ProcPath path(call.real[index]);
  if (path.file() != "exe") [[likely]] {
    return redirect_to_real_pids(call, index, path);
  }
  if (path.is_own(call.replica)) {
    real << "/proc/thread-self/fd/" << call.replica.hidden()[Hidden::kExecutable];
  } else if (const int descriptor = path.pid() ? executable_of(translate_pid(*path.pid())) : -1;
             descriptor >= 0) {
    real << "/proc/" << translate_pid(*path.pid()) << "/fd/" << descriptor;
  } else {
    return;
  }
  call.real[index] = address_of(real.c_str());
}

bool is_being_executed(protocol::FileIdentity file) {
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; slot < arena.slots_used(); ++slot) {
    if (arena.ring(slot).executable != file ||
        arena.ring(slot).state != protocol::SlotState::kInUse)
      continue;
    // The coordinator may have yet to hear that the process has ended.
    const pid_t pid = arena.slot(the_variant.id(), slot).real_pid;
    const ScopedDescriptor process(sys(SYS_pidfd_open, pid, 0));
    pollfd end{process.get(), POLLIN, 0};
    if (process.valid() && sys(SYS_poll, &end, 1, 0) == 0) return true;
  }
  return false;
}

// Leaves the monitor's descriptors out of /proc/PID/fd.
template <>
long handle<"getdents">(Call& call) {
  long result = perform(call);
  // The program would take an empty batch for the end of the folder, so the next one is read.
  while (result > 0 && (result = drop_hidden_entries(call, result)) == 0) result = perform(call);

  return conclude(call, result);
}

OwnFile find_own_file(const Replica& replica, Address path) {
  return may_be_in_proc(path) ? out_of_line<own_file_at>(replica, path) : OwnFile::kNone;
}

// A follower's real file would be of another length, and take another number of reads. So all get
// the leader's text as it is now, each with its own addresses.
void open_own_copy(Call& call, OwnFile file, int descriptor, int flags) {
  Replica& replica = call.replica;
  DescriptorInfo* info = info_of(replica, descriptor);
  if (info == nullptr) return;

  std::span text(reinterpret_cast<char*>(replica.map_scratch().data()), Replica::kScratchSize);
  long size = 0;
  if (replica.leads()) {
    text = text.first(read_all(descriptor, text));
    if (file == OwnFile::kMaps) text = text.first(drop_monitor_mappings(text));
    const ScopedDescriptor copy(make_file(text));
    size = copy.valid() ? static_cast<long>(text.size()) : -1;
    if (copy.valid()) sys(SYS_dup3, copy.get(), descriptor, flags & O_CLOEXEC);
  }
  share(call, size);
  if (size >= 0) {
    text = text.first(size);
    share_bytes(call, text.data(), text.size());
    *info = {DescriptorInfo::Kind::kOwnCopy};
    if (replica.follows()) {
      file == OwnFile::kMaps ? make_mappings_own(text) : make_words_own(text);
      info->other = static_cast<int>(make_file(text));
    }
  }
  replica.drop_scratch();
}

long read_own_copy(Call& call) {
  const int copy = info_of(call.replica, call.integer(0))->other;
  std::uint64_t offset = call.arguments[3];
  if (!call.description.does(Action::kReadAt)) {
    if (call.leads()) offset = sys(SYS_lseek, call.integer(0), 0, SEEK_CUR);
    share(call, offset);
  }
  call.keeps_turn = true;
  const long result = share_result(call, perform(call));
  if (call.leads() || result <= 0) return result;
  if (call.description.arguments[1].is(syscalls::Kind::kOutVector)) {
    sys(SYS_preadv, copy, call.arguments[1], call.arguments[2], offset, 0);
  } else {
    sys(SYS_pread64, copy, call.arguments[1], result, offset);
  }
  return result;
}

}  // namespace variants
