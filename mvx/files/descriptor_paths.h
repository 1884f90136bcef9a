// Paths such as /dev/stdout and /dev/fd/3, which stand for one of mvx's descriptors.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace mvx::files {

// The descriptor that `path` leads to, if it leads to one. Throws an Error that starts with `what`
// unless mvx has inherited that descriptor, open for writing.
std::optional<int> output_descriptor_behind(const std::filesystem::path& path,
                                            std::string_view what);

// Stdout or stderr, if that is open for writing to the regular file at `path`.
std::optional<int> standard_stream_into(const std::filesystem::path& path);

}  // namespace mvx::files
