// How a variant differs from the first, as far as its monitors have to know.
#pragma once

#include <linux/limits.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "variants/protocol/hash.h"
#include "variants/protocol/known_file.h"

namespace protocol {

// What a process wants a file for, when it asks whether its build has its own.
enum class FileUse : std::uint32_t {
  kLook,
  kLookAtLink,  // A symbolic link at the end of the path is not followed.
  // For a folder. The answer is a file with the entries that only the build has, as from
  // getdents64.
  kList,
  kRead,
  kRun,  // To execute it, or to load it as a library.
};

// A Bloom filter that spares the coordinator the questions about most paths. It has the last
// component of each of the build's files, and the identity of each file that one stands in for.
class FileFilter {
 public:
  void add(const auto& key) { bits_[bit_of(key)] = true; }
  bool may_have(const auto& key) const { return bits_[bit_of(key)]; }

 private:
  static constexpr std::size_t kSize = std::size_t{1} << 19;

  static std::size_t bit_of(std::string_view name) { return Hash().add(name).value() % kSize; }
  static std::size_t bit_of(FileIdentity file) {
    return Hash().add(file.device).add(file.inode).value() % kSize;
  }

  std::bitset<kSize> bits_;
};

struct Build {
  bool has_own_program;
  // For one that switches at execve: what it has in place of the program's arguments after the
  // first, and on top of its environment. Each word ends in a NUL.
  struct Words {
    std::uint32_t size;
    std::array<char, 4096> text;
  } arguments, variables;
  // The rest is for --overlay and --replace. See variants/crossbuild/own_files.h.
  bool has_own_files;
  FileIdentity root;                   // The coordinator's root folder.
  std::array<char, PATH_MAX> overlay;  // The folder of --overlay, or empty.
  FileFilter files;
};

}  // namespace protocol
