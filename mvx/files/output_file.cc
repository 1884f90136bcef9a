#include "mvx/files/output_file.h"

#include <fcntl.h>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/files/descriptor_paths.h"

namespace mvx::files {

OutputFile::OutputFile(const std::filesystem::path& path, std::string_view what) {
  std::optional<int> inherited = output_descriptor_behind(path, what);
  if (!inherited) inherited = standard_stream_into(path);
  if (inherited) {
    // Opening the path again would start at offset 0 without O_APPEND, and fails for a socket.
    file_ = Descriptor(check(fcntl(*inherited, F_DUPFD_CLOEXEC, 0), what));
    return;
  }
  const std::optional<struct stat> earlier = status_of(path);
  file_ =
      Descriptor(check(open(path.c_str(), O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666), what));
  if (!earlier) created_ = real_path_of(file_.get());
  has_earlier_contents_ = !earlier || S_ISREG(earlier->st_mode);
}

OutputFile::~OutputFile() {
  if (!is_kept_ && is_same_file(status_of(created_), status_of(file_.get())))
    unlink(created_.c_str());
}

bool OutputFile::write(std::string_view text) {
  if (std::exchange(has_earlier_contents_, false) && ftruncate(file_.get(), 0) != 0) return false;
  return write_fully(file_.get(), text);
}

}  // namespace mvx::files
