#include "variants/failover/context.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <span>

#include "variants/descriptors/table.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

bool is_own_root(int folder) {
  struct stat theirs{};
  struct stat own{};
  sys(SYS_fstat, folder, &theirs);
  sys(SYS_newfstatat, AT_FDCWD, "/", &own, 0);
  return theirs.st_dev == own.st_dev && theirs.st_ino == own.st_ino;
}

// The user namespace comes last. That gives the privilege for those that it owns, and takes the one
// for all others, so those that have failed before it get a second try.
bool enter_namespaces(std::span<const int> namespaces) {
  std::uint32_t failures = 0;
  for (std::size_t i = 0; i < namespaces.size(); ++i)
    failures |= failed(sys(SYS_setns, namespaces[i], 0)) ? 1U << i : 0;
  bool has_entered = true;
  for (std::size_t i = 0; i < namespaces.size(); ++i) {
    has_entered &= (failures >> i & 1) == 0 || !failed(sys(SYS_setns, namespaces[i], 0));
    sys(SYS_close, namespaces[i]);
  }
  return has_entered;
}

}  // namespace

bool enter_leaders_context(const Replica& replica) {
  const Answer answer(make_message(replica, Topic::kFetchContext));
  const ScopedDescriptor root(answer.take());
  const ScopedDescriptor leaders_folder(answer.take());
  std::array<int, 8> namespaces{};
  std::size_t count = 0;
  while (count < namespaces.size() && (namespaces[count] = answer.take()) >= 0) ++count;
  if (!leaders_folder.valid()) return false;

  const ScopedDescriptor own_folder(sys(SYS_openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC));
  const bool has_entered = enter_namespaces(std::span(namespaces).first(count)) &&
                           (is_own_root(root.get()) || (!failed(sys(SYS_fchdir, root.get())) &&
                                                        !failed(sys(SYS_chroot, "."))));
  // Its own folder may belong to the mounts that it has left.
  sys(SYS_fchdir, count == 0 && own_folder.valid() ? own_folder.get() : leaders_folder.get());
  return has_entered;
}

void follow_login(const Call& call) {
  constexpr const char* kOwn = "/proc/self/loginuid";
  const Descriptor& file = descriptor_at(call.replica, call.integer(0));
  if (file.read_only || std::string_view(file.name.data()) != kOwn || !the_variant.may_hand_over())
    return;
  Text<48> path;
  path << "/proc/"
       << the_variant.arena().slot(the_variant.run().leader, call.replica.slot()).real_pid
       << "/loginuid";
  const ScopedDescriptor leaders(sys(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC));
  const ScopedDescriptor own(sys(SYS_openat, AT_FDCWD, kOwn, O_WRONLY | O_CLOEXEC));
  std::array<char, 16> id;
  const long size = sys(SYS_read, leaders.get(), id.data(), id.size());
  if (size > 0) sys(SYS_write, own.get(), id.data(), size);
}

}  // namespace variants
