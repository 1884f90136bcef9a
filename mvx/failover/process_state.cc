#include "mvx/failover/process_state.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "mvx/base/file.h"
#include "mvx/base/proc.h"
#include "mvx/failover/refusal.h"

namespace mvx {
namespace {

using Kind = protocol::PassedDescriptor::Kind;

// If the link is to a file about one of the leader's tasks, opens the same one about the
// successor's.
void redirect_to_successor(Descriptor& file, std::filesystem::path link,
                           const std::map<pid_t, pid_t>& successors_ids) {
  constexpr std::string_view kDeleted = " (deleted)";
  struct statfs file_system{};
  if (!link.native().starts_with("/proc/") || fstatfs(file.get(), &file_system) != 0 ||
      file_system.f_type != PROC_SUPER_MAGIC)
    return;
  if (link.native().ends_with(kDeleted))
    link = link.native().substr(0, link.native().size() - kDeleted.size());
  std::filesystem::path successors;
  for (const std::filesystem::path& part : link) {
    const bool is_id = successors == "/proc" || successors.filename() == "task";
    const auto found =
        is_id ? successors_ids.find(std::strtol(part.c_str(), nullptr, 10)) : successors_ids.end();
    successors /=
        found != successors_ids.end() ? std::filesystem::path(std::to_string(found->second)) : part;
  }
  if (successors == link) return;
  Descriptor again(open(successors.c_str(), fcntl(file.get(), F_GETFL) | O_CLOEXEC));
  if (!again.valid()) {
    throw Refusal(fmt::format("the program has {} open, and mvx cannot open the follower's: {}",
                              quote(link.native()), describe_errno(errno)));
  }
  if (const off_t position = lseek(file.get(), 0, SEEK_CUR); position > 0)
    lseek(again.get(), position, SEEK_SET);
  file = std::move(again);
}

bool is_pidfd(const std::string& link) {
  return link.ends_with(":[pidfd]") || link.starts_with("pidfd:");
}

// One for a process outside the run stays as it is.
void redirect_pidfd(Descriptor& pidfd, const std::map<pid_t, pid_t>& successors_ids) {
  const pid_t pid = pid_of_pidfd(pidfd.get());
  const auto successors = successors_ids.find(pid);
  if (successors == successors_ids.end()) {
    // The successor would get a new child to stand for this one, which the pidfd does not name.
    const std::vector<std::string> fields = pid > 0 ? read_stat(pid) : std::vector<std::string>{};
    if (!fields.empty() && fields[0] == "Z" && successors_ids.contains(parent_of(pid).value_or(0)))
      throw Refusal("the program has a pidfd of a child that it has yet to wait for",
                    Refusal::Kind::kPassing);
    return;
  }
  // These are PIDFD_NONBLOCK and PIDFD_THREAD.
  const int flags = fcntl(pidfd.get(), F_GETFL) & (O_NONBLOCK | O_EXCL);
  pidfd = Descriptor(syscall(SYS_pidfd_open, successors->second, flags));
  if (!pidfd.valid())
    throw Refusal("mvx cannot open a pidfd of the follower's: " + describe_errno(errno));
}

template <typename T>
void write_all(const Descriptor& file, std::span<const T> values) {
  if (write(file.get(), values.data(), values.size_bytes()) !=
      static_cast<ssize_t>(values.size_bytes())) {
    throw Refusal("mvx cannot write down the leader's descriptors: " + describe_errno(errno));
  }
}

}  // namespace

void ProcessState::add_batch(Received& batch) {
  if (batch.is_cut_short) error_ = EMFILE;
  if (batch.attached.empty() && !batch.is_cut_short) {
    process_settings_ = batch.message.process_settings;
    error_ = std::max(error_, batch.message.error);
    is_whole_ = true;
    if (batch.message.index != 0) look_for_locks(batch.sender);
  }
  for (std::size_t i = 0; i < batch.attached.size(); ++i) {
    Item item{batch.message.batch[i], std::move(batch.attached[i])};
    if (item.passed.kind == Kind::kLockList) {
      read_locks(item);
    } else if (item.passed.kind == Kind::kFolder) {
      folder_ = std::move(item.descriptor);
    } else if (item.passed.kind == Kind::kExecutable) {
      executable_ = std::move(item.descriptor);
    } else {
      items_.push_back(std::move(item));
    }
  }
}

// For a keeper that has no /proc in its root folder.
void ProcessState::look_for_locks(pid_t keeper) {
  locks_.clear();
  for (const Item& item : items_) {
    if (item.passed.kind != Kind::kDescriptor || !S_ISREG(status_of(item.descriptor.get()).st_mode))
      continue;
    const std::string path = fmt::format("/proc/{}/fdinfo/{}", keeper, item.passed.number);
    const Item list{item.passed, Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC))};
    if (!list.descriptor.valid()) error_ = errno;
    read_locks(list);
  }
}

// A line reads "lock: 1: POSIX ADVISORY WRITE PID DEVICE:INODE FIRST LAST", where LAST may be EOF.
void ProcessState::read_locks(const Item& list) {
  std::string text(std::size_t{1} << 20, '\0');
  text.resize(std::max<ssize_t>(pread(list.descriptor.get(), text.data(), text.size(), 0), 0));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::array<std::string, 9> words;
    for (std::istringstream fields(line); std::string & word : words) fields >> word;
    if (words[0] != "lock:" || words[2] != "POSIX") continue;
    const std::int64_t first = std::stoll(words[7]);
    locks_.push_back({list.passed.number, words[4] == "WRITE", first,
                      words[8] == "EOF" ? 0 : std::stoll(words[8]) - first + 1});
  }
}

// A line reads "tfd: NUMBER events: HEX data: HEX pos:N ino:HEX sdev:HEX".
void ProcessState::read_watches(const Item& epoll) {
  std::ifstream lines(fmt::format("/proc/self/fdinfo/{}", epoll.descriptor.get()));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("tfd:")) continue;
    const auto field = [&](std::string_view label, int base) {
      return std::strtoull(&line[line.find(label) + label.size()], nullptr, base);
    };
    const auto target = static_cast<int>(field("tfd:", 10));
    // The set may hold a file that has been closed here, and that another process keeps alive.
    const struct stat status = status_of(descriptor(target));
    const std::string link = S_ISSOCK(status.st_mode) ? "" : link_of(descriptor(target));
    const bool is_tied = link == "anon_inode:[signalfd]" || is_pidfd(link);
    (status.st_ino == field("ino:", 16) ? watches_ : stray_watches_)
        .push_back({epoll.passed.number, target, static_cast<std::uint32_t>(field("events:", 16)),
                    is_tied, field("data:", 16)});
  }
}

void ProcessState::check_readiness(const protocol::Handover& handover, pid_t group, pid_t process,
                                   const std::map<pid_t, pid_t>& successors_ids) {
  if (error_ != 0)
    throw Refusal("the leader's descriptors cannot be passed on: " + describe_errno(error_));
  if (!folder_.valid()) throw Refusal("the program's working directory cannot be passed on");

  std::vector<protocol::PassedDescriptor> passed_descriptors;
  std::vector<Descriptor*> pidfds;
  for (Item& item : items_) {
    protocol::PassedDescriptor& passed = item.passed;
    if (passed.kind == Kind::kDescriptor &&
        S_ISSOCK(status_of(item.descriptor.get()).st_mode) == 0) {
      const std::string link = link_of(item.descriptor.get());
      if (is_pidfd(link)) pidfds.push_back(&item.descriptor);
      if (link == "anon_inode:[eventpoll]") read_watches(item);
      redirect_to_successor(item.descriptor, link, successors_ids);
    }
    if (passed.kind == Kind::kDescriptor &&
        fcntl(item.descriptor.get(), F_GETOWN_EX, &passed.owner) == 0 && passed.owner.pid > 0) {
      passed.kind = Kind::kAsync;
      passed.owner.pid = handover.translate(passed.owner.pid);
    }
    passed_descriptors.push_back(passed);
  }

  // This comes after the epoll sets have been read, which know the old files.
  for (Descriptor* pidfd : pidfds) redirect_pidfd(*pidfd, successors_ids);

  // The keeper's limits are those of the program's own last change, but others can change them too.
  for (int i = 0; i < RLIM_NLIMITS; ++i)
    prlimit(process, static_cast<__rlimit_resource>(i), nullptr, &process_settings_.limits[i]);
  const protocol::ProcessState header{
      process_settings_, group, static_cast<std::uint32_t>(passed_descriptors.size()),
      static_cast<std::uint32_t>(watches_.size()), static_cast<std::uint32_t>(locks_.size())};
  file_ = Descriptor(memfd_create("mvx-process-state", MFD_CLOEXEC));
  write_all(file_, std::span(&header, 1));
  write_all<protocol::ProcessState::Watch>(file_, watches_);
  write_all<protocol::ProcessState::Lock>(file_, locks_);
  write_all<protocol::PassedDescriptor>(file_, passed_descriptors);
}

std::vector<int> ProcessState::write_locked() const {
  std::vector<int> descriptors;
  for (const protocol::ProcessState::Lock& lock : locks_) {
    if (lock.writes) descriptors.push_back(descriptor(lock.descriptor));
  }
  return descriptors;
}

int ProcessState::descriptor(int number) const {
  const auto found = std::ranges::lower_bound(items_, number, {},
                                              [](const Item& item) { return item.passed.number; });
  return found != items_.end() && found->passed.number == number ? found->descriptor.get() : -1;
}

std::vector<int> ProcessState::batch(std::size_t index) const {
  std::vector<int> descriptors;
  for (std::size_t i = index * protocol::kDescriptorsPerBatch;
       i < items_.size() && descriptors.size() < protocol::kDescriptorsPerBatch; ++i) {
    descriptors.push_back(items_[i].descriptor.get());
  }
  return descriptors;
}

}  // namespace mvx
