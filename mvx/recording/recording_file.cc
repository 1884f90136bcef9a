#include "mvx/recording/recording_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/files/descriptor_paths.h"

namespace mvx::recording {
namespace {

// It holds all of the program's input, so it is for its owner only.
constexpr mode_t kMode = S_IRUSR | S_IWUSR;

// The reserve is a twentieth of the file system, within these bounds.
constexpr std::uint64_t kReserveDivisor = 20;
constexpr std::uint64_t kSmallestReserve = std::uint64_t{16} << 10;
constexpr std::uint64_t kLargestReserve = std::uint64_t{256} << 20;

}  // namespace

RecordingFile::RecordingFile(const std::filesystem::path& path,
                             std::optional<unsigned> most_earlier,
                             const std::function<bool(const struct stat&)>& is_in_use)
    : name_(path), refusal_("cannot record to " + quote(name_)) {
  const bool is_inherited = files::output_descriptor_behind(path, refusal_).has_value();
  if (const std::optional<int> stream = files::standard_stream_into(path); stream && !is_inherited)
    throw Error(refusal_ + ": it is also " + (stream == STDOUT_FILENO ? "stdout" : "stderr"));
  const bool existed = status_of(path).has_value();
  file_ = Descriptor(
      check(open(path.c_str(), O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, kMode), refusal_));
  struct stat status{};
  check(fstat(file_.get(), &status), refusal_);
  is_regular_ = S_ISREG(status.st_mode);
  if (!is_regular_) return;

  lock(file_);
  // Another run may have written it since it was opened.
  check(fstat(file_.get(), &status), refusal_);
  if (!is_inherited) real_path_ = real_path_of(file_.get());
  if (status.st_size != 0) {
    take_place_of(status);
  } else if (existed) {
    check(fchmod(file_.get(), kMode), refusal_);
    reused_ = status;
  }
  if (most_earlier && !real_path_.empty()) choose_surplus(*most_earlier, is_in_use);
}

RecordingFile::~RecordingFile() {
  if (is_kept_ || !is_regular_) return;
  if (reused_) {
    const std::array times = {reused_->st_atim, reused_->st_mtim};
    if (ftruncate(file_.get(), 0) == 0) futimens(file_.get(), times.data());
    fchmod(file_.get(), reused_->st_mode & ALLPERMS);
  } else if (is_same_file(status_of(real_path_), status_of(file_.get()))) {
    if (moved_to_.empty() || rename(moved_to_.c_str(), real_path_.c_str()) != 0)
      unlink(real_path_.c_str());
  }
}

// A run holds this lock for as long as it lasts. One that held it before may have moved the file.
void RecordingFile::lock(const Descriptor& file) const {
  if ((flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      !is_same_file(status_of(name_), status_of(file.get())))
    throw Error(refusal_ + ": another run is recording there");
}

// A symbolic link goes on naming the new file, and a hard link the earlier one.
void RecordingFile::take_place_of(const struct stat& earlier) {
  if (real_path_.empty())
    throw Error(refusal_ + ": it is not empty, and a descriptor cannot be moved aside");
  moved_to_ = move_aside(real_path_, earlier);
  if (moved_to_.empty()) throw_errno(refusal_ + ": cannot move the earlier file aside");
  Descriptor fresh(open(real_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kMode));
  if (!fresh.valid()) {
    const int error = errno;
    if (error == EEXIST) throw Error(refusal_ + ": another run is recording there");
    rename(moved_to_.c_str(), real_path_.c_str());
    throw_errno(refusal_, error);
  }
  lock(fresh);
  file_ = std::move(fresh);
}

void RecordingFile::choose_surplus(unsigned most_earlier,
                                   const std::function<bool(const struct stat&)>& is_in_use) {
  const std::vector<EarlierRecording> all = list_earlier_recordings(real_path_);
  for (const EarlierRecording& earlier : all | std::views::drop(most_earlier)) {
    if (is_in_use(earlier.status)) continue;
    surplus_.push_back(earlier);
    if (earlier.status.st_nlink == 1) surplus_size_ += earlier.status.st_blocks * S_BLKSIZE;
  }
}

void RecordingFile::keep() {
  is_kept_ = true;
  for (const EarlierRecording& earlier : std::exchange(surplus_, {})) {
    if (is_same_file(status_of(earlier.path), earlier.status) && unlink(earlier.path.c_str()) != 0)
      say("cannot delete " + quote(earlier.path.native()) + ": " + describe_errno(errno));
  }
  surplus_size_ = 0;
}

Writer::Space RecordingFile::room() const {
  // The surplus is about to be deleted, so it counts as free. It is read first, or it could be
  // missed both here and in the free space.
  const std::uint64_t surplus = surplus_size_;
  struct statvfs space{};
  // A file system without a size, such as ramfs, has no blocks.
  if (!is_regular_ || fstatvfs(file_.get(), &space) != 0 || space.f_blocks == 0)
    return {UINT64_MAX};
  const std::uint64_t reserve = std::clamp<std::uint64_t>(
      space.f_blocks * space.f_frsize / kReserveDivisor, kSmallestReserve, kLargestReserve);
  const std::uint64_t available = space.f_bavail * space.f_frsize + surplus;
  return {available - std::min(available, reserve), surplus};
}

Descriptor RecordingFile::make_successor() const {
  if (real_path_.empty())
    throw Error(refusal_ + ": --record-last needs a regular file with a name");
  Descriptor file(
      check(open(real_path_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kMode),
            refusal_ + ": cannot make a second file for --record-last"));
  flock(file.get(), LOCK_EX | LOCK_NB);
  return file;
}

void RecordingFile::replace_with(Descriptor successor) {
  const std::string passing = fmt::format("{}.{}.part", real_path_.native(), getpid());
  check(linkat(AT_FDCWD, proc_path_of(successor.get()).c_str(), AT_FDCWD, passing.c_str(),
               AT_SYMLINK_FOLLOW),
        refusal_);
  if (rename(passing.c_str(), real_path_.c_str()) != 0) {
    const int error = errno;
    unlink(passing.c_str());
    throw_errno(refusal_, error);
  }
  file_ = std::move(successor);
}

}  // namespace mvx::recording
