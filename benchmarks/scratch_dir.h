#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace mvx::bench {

// A temporary folder that goes away with its contents. All users can read it, because a server
// that root starts drops its privileges.
class ScratchDir {
 public:
  ScratchDir();
  ~ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;

  const std::filesystem::path& path() const { return path_; }

  void Write(std::string_view name, std::string_view contents) const;

  // A missing file reads as empty.
  std::string Read(std::string_view name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace mvx::bench
