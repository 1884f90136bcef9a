// The file that a run records to. An earlier file of that name is moved aside, and comes back
// unless `keep` is called.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/recording/earlier_recordings.h"
#include "mvx/recording/writer.h"

namespace mvx::recording {

class RecordingFile {
 public:
  // At most `most_earlier` recordings are to stay beside it, and any that `is_in_use`.
  RecordingFile(const std::filesystem::path& path, std::optional<unsigned> most_earlier,
                const std::function<bool(const struct stat&)>& is_in_use);
  ~RecordingFile();

  const std::string& name() const { return name_; }
  int descriptor() const { return file_.get(); }

  // The program has started. This deletes the earlier recordings that are too many.
  void keep();

  // A file without a name in the same folder, and giving that this one's name in one step. They
  // throw if that cannot be done.
  Descriptor make_successor() const;
  void replace_with(Descriptor successor);

  // How many more bytes it may take, with a reserve left in its file system. For any thread.
  Writer::Space room() const;

 private:
  void lock(const Descriptor& file) const;
  void take_place_of(const struct stat& earlier);
  void choose_surplus(unsigned most_earlier,
                      const std::function<bool(const struct stat&)>& is_in_use);

  std::string name_;
  std::string refusal_;  // How a message about it starts.
  Descriptor file_;
  std::filesystem::path real_path_;  // Empty unless it is a regular file with a name.
  bool is_regular_ = false;
  bool is_kept_ = false;

  // What was there before: nothing, an empty file that is used again, or one that has been moved.
  std::optional<struct stat> reused_;
  std::filesystem::path moved_to_;

  std::vector<EarlierRecording> surplus_;
  std::atomic<std::uint64_t> surplus_size_ = 0;
};

}  // namespace mvx::recording
