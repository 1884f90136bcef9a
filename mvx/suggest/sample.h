// One occurrence of a difference in data, as a report holds it. The first build is the leader here,
// as it is in rules.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "mvx/base/json.h"
#include "variants/protocol/comparison.h"
#include "variants/protocol/rules.h"

namespace mvx::suggest {

struct Sample {
  static Sample of(const protocol::Hunk& hunk, std::int64_t growth);
  // For two texts that start alike. Returns nothing if they are the same.
  static std::optional<Sample> of(std::string_view leaders, std::string_view followers);
  // Throws if it is not what to_json() gives.
  static Sample from_json(const Json& json);

  Json to_json() const;

  std::string before;  // The same in both.
  std::string leaders;
  std::string followers;
  std::string after;  // As far as that is the same in both.
  // How many more bytes the follower has written after it than the leader.
  std::int64_t growth = 0;
  bool starts_known_version = false;  // In each build, another sample's version starts with it.
  bool is_cut = false;                // The two are longer than this.
};

// Where the data went.
struct Stream {
  static Stream from_json(const Json& json);

  Json to_json() const;
  protocol::StreamName view() const { return {descriptor, name, is_peer}; }
  bool is_file() const { return !name.empty() && !is_peer; }

  int descriptor = -1;
  std::string name;
  bool is_peer = false;
  bool is_mapping = false;
};

// What both have written from a place where they were in step, and where in that they differ.
struct Episode {
  static Episode of(const Sample& sample);

  bool is_covered_by(std::span<const protocol::Rule> rules, const Stream& stream) const;

  std::string leaders;
  std::string followers;
  std::size_t leaders_start = 0;
  std::size_t leaders_end = 0;
};

}  // namespace mvx::suggest
