// A syscall-flow policy, and its file.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace mvx::flow {

// A file's GNU build id in hexadecimal, or a digest of one that has none. Empty for generated code.
using BuildId = std::string;

struct Site {
  std::uint32_t call = 0;
  BuildId build;
  std::uint64_t offset = 0;

  auto operator<=>(const Site&) const = default;
};

// A place where `mvx flow extract` could not be sure.
struct Widening {
  std::string place;
  std::string cause;

  auto operator<=>(const Widening&) const = default;
};

struct Executable {
  // A state, as variants/protocol/tools.h has them, and a call that may follow it.
  std::set<std::pair<std::uint32_t, std::uint32_t>> transitions;
  std::set<Site> sites;
  std::set<Widening> widenings;
};

struct Policy {
  std::map<BuildId, std::string> paths;  // Where each build was seen last.
  std::map<BuildId, Executable> executables;
};

// That of an open file.
BuildId build_of(int file);

void merge(Policy& policy, const Policy& addition);

// These throw an Error that names the file and the cause.
Policy read_policy(const std::filesystem::path& path);
// Adds to what the file has by now, if it exists. It is replaced whole or not at all.
void extend_policy_file(const std::filesystem::path& path, const Policy& learned);

// A call's name, "start" or "signal".
std::string state_name(std::uint32_t state);

// `mvx flow show`. Returns the exit status.
int show_policy(const std::filesystem::path& path, bool as_dot);

}  // namespace mvx::flow
