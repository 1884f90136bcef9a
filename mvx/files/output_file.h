// A file for mvx's own text: the summary or a trace. Opening it changes no contents, and unless
// `keep` is called it is left as it was found.
#pragma once

#include <atomic>
#include <filesystem>
#include <string_view>

#include "mvx/base/descriptor.h"

namespace mvx::files {

class OutputFile {
 public:
  // Throws an Error that starts with `what`. If the file is one that mvx has inherited a descriptor
  // for, such as /dev/stdout, the text goes through that and follows what is there.
  OutputFile(const std::filesystem::path& path, std::string_view what);
  ~OutputFile();

  // The program has started, so the earlier contents may go.
  void keep() { is_kept_ = true; }
  // False while a write would destroy something that a failed start has to leave.
  bool is_writable() const { return is_kept_ || !created_.empty() || !has_earlier_contents_; }
  // The first write replaces the earlier contents. Returns false, with errno set, on a failure.
  bool write(std::string_view text);

 private:
  Descriptor file_;
  std::filesystem::path created_;  // Empty if the file was there before.
  bool has_earlier_contents_ = false;
  std::atomic<bool> is_kept_ = false;
};

}  // namespace mvx::files
