#include "mvx/failover/estate.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cinttypes>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "mvx/failover/refusal.h"

namespace mvx {
namespace {

using Kind = protocol::Heirloom::Kind;

struct stat status_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return status;
}

std::string link_of(const Descriptor& descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor.get()), ignored);
}

template <typename T>
void write_all(const Descriptor& file, std::span<const T> values) {
  if (write(file.get(), values.data(), values.size_bytes()) !=
      static_cast<ssize_t>(values.size_bytes())) {
    throw Refusal("mvx cannot write down the leader's descriptors: " + describe_errno(errno));
  }
}

}  // namespace

void Estate::add_parcel(Received& parcel) {
  if (parcel.is_cut_short) error_ = EMFILE;
  if (parcel.attached.empty() && !parcel.is_cut_short) {
    habits_ = parcel.message.habits;
    error_ = std::max(error_, parcel.message.error);
    is_whole_ = true;
  }
  for (std::size_t i = 0; i < parcel.attached.size(); ++i) {
    Item item{parcel.message.parcel[i], std::move(parcel.attached[i])};
    if (item.heirloom.kind == Kind::kLockList) {
      read_locks(item);
    } else if (item.heirloom.kind == Kind::kFolder) {
      folder_ = std::move(item.descriptor);
    } else if (item.heirloom.kind == Kind::kRoot) {
      root_ = std::move(item.descriptor);
    } else if (item.heirloom.kind == Kind::kExecutable) {
      executable_ = std::move(item.descriptor);
    } else {
      items_.push_back(std::move(item));
    }
  }
}

// A line reads "lock: 1: POSIX ADVISORY WRITE PID DEVICE:INODE FIRST LAST", where LAST may be EOF.
void Estate::read_locks(const Item& list) {
  std::string text(std::size_t{1} << 20, '\0');
  text.resize(std::max<ssize_t>(pread(list.descriptor.get(), text.data(), text.size(), 0), 0));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::array<std::string, 9> words;
    for (std::istringstream fields(line); std::string & word : words) fields >> word;
    if (words[0] != "lock:" || words[2] != "POSIX") continue;
    const std::int64_t first = std::stoll(words[7]);
    locks_.push_back({list.heirloom.number, words[4] == "WRITE", first,
                      words[8] == "EOF" ? 0 : std::stoll(words[8]) - first + 1});
  }
}

// A line reads "tfd: NUMBER events: HEX data: HEX pos:N ino:HEX sdev:HEX".
void Estate::read_watches(const Item& epoll) {
  std::ifstream lines(fmt::format("/proc/self/fdinfo/{}", epoll.descriptor.get()));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("tfd:")) continue;
    const auto field = [&](std::string_view label, int base) {
      return std::strtoull(&line[line.find(label) + label.size()], nullptr, base);
    };
    const auto target = static_cast<int>(field("tfd:", 10));
    // The set may hold a file that has been closed here, and that another process keeps alive.
    if (status_of(descriptor(target)).st_ino != field("ino:", 16)) continue;
    watches_.push_back({epoll.heirloom.number, target,
                        static_cast<std::uint32_t>(field("events:", 16)), field("data:", 16)});
  }
}

void Estate::appraise(const protocol::Handover& handover, pid_t group) {
  if (error_ != 0)
    throw Refusal("the leader's descriptors cannot be passed on: " + describe_errno(error_));
  struct stat own_root{};
  stat("/", &own_root);
  if (const struct stat root = status_of(root_.get());
      root.st_dev != own_root.st_dev || root.st_ino != own_root.st_ino || !folder_.valid()) {
    throw Refusal("the program has changed its root folder");
  }

  std::vector<protocol::Heirloom> heirlooms;
  for (Item& item : items_) {
    protocol::Heirloom& heirloom = item.heirloom;
    if (heirloom.kind == Kind::kDescriptor &&
        S_ISSOCK(status_of(item.descriptor.get()).st_mode) == 0) {
      const std::string link = link_of(item.descriptor);
      if (link.ends_with(":[pidfd]") || link.starts_with("pidfd:"))
        throw Refusal("the program has a pidfd, which would name the old process");
      if (link == "anon_inode:[eventpoll]") {
        heirloom.kind = Kind::kEpoll;
        read_watches(item);
      }
    }
    if (const pid_t owner =
            heirloom.kind == Kind::kDescriptor ? fcntl(item.descriptor.get(), F_GETOWN) : 0;
        owner > 0) {
      heirloom.kind = Kind::kAsync;
      heirloom.owner = handover.translate(owner);
    }
    heirlooms.push_back(heirloom);
  }

  const protocol::Estate header{habits_, group, static_cast<std::uint32_t>(heirlooms.size()),
                                static_cast<std::uint32_t>(watches_.size()),
                                static_cast<std::uint32_t>(locks_.size())};
  file_ = Descriptor(memfd_create("mvx-estate", MFD_CLOEXEC));
  write_all(file_, std::span(&header, 1));
  write_all<protocol::Estate::Watch>(file_, watches_);
  write_all<protocol::Estate::Lock>(file_, locks_);
  write_all<protocol::Heirloom>(file_, heirlooms);
}

int Estate::descriptor(int number) const {
  const auto found = std::ranges::lower_bound(
      items_, number, {}, [](const Item& item) { return item.heirloom.number; });
  return found != items_.end() && found->heirloom.number == number ? found->descriptor.get() : -1;
}

std::vector<int> Estate::parcel(std::size_t index) const {
  std::vector<int> descriptors;
  for (std::size_t i = index * protocol::kParcelSize;
       i < items_.size() && descriptors.size() < protocol::kParcelSize; ++i) {
    descriptors.push_back(items_[i].descriptor.get());
  }
  return descriptors;
}

}  // namespace mvx
