#include "variants/memory/backing.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "variants/engine/mismatch.h"
#include "variants/memory/file_contents.h"
#include "variants/memory/fills.h"
#include "variants/memory/outside_stores.h"
#include "variants/order/turn.h"
#include "variants/protocol/messages.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using Kind = Backing::Kind;

constexpr dev_t kDevZero = 1 << 8 | 5;
constexpr std::size_t kLargestSentWhole = 256 * kKiB;

// A dynamic linker maps one file several times in a row, so a follower keeps the last one open.
struct LastFile {
  std::uint32_t known_file = Backing::kUnknownFile;
  int descriptor = 0;
  bool open = false;
};
constinit LastFile last_file;

constinit std::array<std::uint64_t, UINT16_MAX + 1> keys{};

std::uint32_t find_known_file(protocol::FileIdentity identity, std::int64_t changed_at) {
  const protocol::Run& run = the_variant.run();
  const std::uint32_t count = run.known_file_count.load(std::memory_order_acquire);
  for (std::uint32_t i = run.first_known_file; i < count; ++i) {
    if (run.known_files[i].identity == identity && run.known_files[i].changed_at == changed_at)
      return i;
  }
  return Backing::kUnknownFile;
}

// Returns the file's index among the known files. Of those that have changed during the run, only
// code with a name is worth a place, such as a library that has been updated.
std::uint32_t look_up(Replica& replica, int descriptor, const struct stat& status, bool is_code) {
  const protocol::FileIdentity identity{status.st_dev, status.st_ino};
  const std::int64_t changed_at = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  if (changed_at >= settings().started_at && (!is_code || status.st_nlink == 0))
    return Backing::kUnknownFile;
  const std::uint32_t known = find_known_file(identity, changed_at);
  if (known != Backing::kUnknownFile) return known;
  ask(replica, make_message(replica, Topic::kOffer), descriptor);
  return find_known_file(identity, changed_at);
}

int keep_as_last(const Replica& replica, std::uint32_t known_file, int descriptor) {
  if (replica.thread.process->borrows_memory) return descriptor;
  forget_last_file();
  last_file = {known_file, descriptor, true};
  return descriptor;
}

}  // namespace

std::uint32_t look_up_file(Replica& replica, int descriptor) {
  struct stat status{};
  return failed(sys(SYS_fstat, descriptor, &status)) ? Backing::kUnknownFile
                                                     : look_up(replica, descriptor, status, true);
}

void forget_last_file() {
  if (last_file.open) sys(SYS_close, last_file.descriptor);
  last_file = {};
}

std::uint16_t Backing::tag(bool shared) const {
  if (kind == Kind::kMirror) return mirror.tag();
  if (kind != Kind::kAnonymous || !shared) return kNoTag;
  const std::uint32_t number =
      the_variant.arena().header(the_variant.id()).shared_anonymous_count++;
  const std::uint16_t tag = kFirstAnonymousTag + number % (UINT16_MAX - kFirstAnonymousTag);
  keys[tag] = number;
  sys(SYS_getrandom, &keys[tag], sizeof keys[tag], GRND_INSECURE);
  return tag;
}

std::uint64_t& key_of_shared_memory(std::uint16_t tag) { return keys[tag]; }

int installed_file(const Replica& replica, std::uint32_t known_file) {
  if (last_file.known_file == known_file) return last_file.descriptor;
  return keep_as_last(replica, known_file,
                      fetch(make_message(replica, Topic::kFetchFile, known_file)));
}

long choose_backing(Call& call, Backing& backing) {
  const auto descriptor = static_cast<int>(call.real[4]);
  struct stat status{};
  if (const long error = sys(SYS_fstat, descriptor, &status); failed(error)) return error;
  if (S_ISCHR(status.st_mode) && status.st_rdev == kDevZero) return 0;
  const long access = sys(SYS_fcntl, descriptor, F_GETFL) & (O_ACCMODE | O_PATH);
  if (access != O_RDONLY && access != O_RDWR) return access == O_WRONLY ? -EACCES : -EBADF;
  // A device's memory changes by itself.
  if (!S_ISREG(status.st_mode)) return -ENODEV;

  backing.identity = {status.st_dev, status.st_ino};
  backing.is_memory = status.st_nlink == 0 || status.st_dev == settings().shared_memory_device;
  backing.file_size = status.st_size;
  if (access == O_RDONLY && call.records() && !is_mirrored(call.replica, descriptor)) {
    backing.known_file =
        look_up(call.replica, descriptor, status, (call.integer(2) & PROT_EXEC) != 0);
    const bool installed = backing.known_file != Backing::kUnknownFile &&
                           the_variant.run().known_files[backing.known_file].installed;
    if (backing.known_file == Backing::kUnknownFile && (call.integer(2) & PROT_EXEC) != 0 &&
        the_variant.run().is_recorded)
      ask(call.replica, make_message(call.replica, Topic::kCode), descriptor);
    backing.kind = installed ? Kind::kInstalled : Kind::kSnapshot;
    if (installed || (call.integer(3) & MAP_SHARED) == 0) return 0;
  }
  widen_domain(call.replica, protocol::Domain::kRun);
  // Another process may have changed the file while this one waited for the turn.
  sys(SYS_fstat, descriptor, &status);
  backing.file_size = status.st_size;
  return choose_mirror(backing, status.st_blocks == 0 && backing.is_memory);
}

long choose_mirror(Backing& backing, bool is_empty) {
  const std::optional<MirrorUse> mirror = find_or_plan_mirror(backing.identity);
  if (!mirror) return -ENOMEM;
  backing.kind = Kind::kMirror;
  backing.mirror = *mirror;
  backing.mirror.fresh &= is_empty || backing.file_size <= kLargestSentWhole;
  return 0;
}

void let_followers_fetch(const Replica& replica, const Backing& backing) {
  protocol::RingSlot& process = replica.process_slot();
  if (backing.kind == Kind::kInstalled) process.files_seen.add(backing.known_file);
  if (backing.kind == Kind::kMirror) process.mirrors_seen.add(backing.mirror.index);
}

void announce_mirror(Replica& replica, const Backing& backing, int descriptor) {
  const MirrorUse& use = backing.mirror;
  const bool is_new = the_variant.run().mirrors[use.index].generation != use.generation;
  use_mirror(replica, backing.identity, use, backing.file_size);
  if (is_new && descriptor >= 0) start_checking(backing, descriptor);
  if (settings().failover || (is_new && settings().may_seed))
    send(replica, make_message(replica, Topic::kSource, use.index, use.generation), descriptor);
}

void send_backing(Call& call, const Backing& backing, int descriptor, Range part) {
  if (backing.kind == Kind::kSnapshot) {
    send_file(call.replica, descriptor, {part.start, std::min(part.end, backing.file_size)});
  } else if (backing.kind == Kind::kMirror) {
    announce_mirror(call.replica, backing, descriptor);
    if (backing.mirror.fresh) {
      // A larger one is empty.
      send_file(call.replica, descriptor,
                {0, backing.file_size <= kLargestSentWhole ? backing.file_size : 0});
    } else if (!fills_lazily() || (call.integer(3) & MAP_SHARED) == 0) {
      fill_from_file(call.replica, backing.mirror.index, part, descriptor);
    }
  }
}

int receive_backing(Call& call, const Backing& backing) {
  const Replica& replica = call.replica;
  switch (backing.kind) {
    case Kind::kAnonymous:
      break;
    case Kind::kInstalled:
      return installed_file(replica, backing.known_file);
    case Kind::kSnapshot:
      return keep_as_last(replica, Backing::kUnknownFile, receive_file(call, backing.file_size));
    case Kind::kMirror: {
      const int mirror =
          mirror_descriptor(replica, backing.mirror.index, backing.mirror.generation);
      if (failed(sys(SYS_ftruncate, mirror, backing.file_size))) {
        cannot_follow(call, "no room for a follower's copy of a file");
      }
      if (backing.mirror.fresh) receive_contents(call, mirror);
      return mirror;
    }
  }
  return -1;
}

}  // namespace variants
