// The inputs in a fuzzer's folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace mvx::triage {

struct Input {
  std::string path;  // It starts with the corpus's, as the user has spelled that.
  std::uint64_t size = 0;
  std::int64_t modified_at = 0;
};

struct Problem {
  std::string path;
  std::string cause;
};

struct Corpus {
  std::vector<Input> inputs;  // By their paths.
  std::vector<Problem> problems;
  std::size_t note_count = 0;  // Of the fuzzer's own files, which are no inputs.
};

// `path` is a folder or one file. Throws if it is neither. A link to a folder below it is followed
// unless that folder has been seen.
Corpus read_corpus(const std::filesystem::path& path);

}  // namespace mvx::triage
