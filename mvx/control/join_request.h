// What `mvx join` asks of a run. Paths in it are absolute, since the run is in another folder.
#pragma once

#include <optional>
#include <string>

#include "mvx/base/json.h"
#include "mvx/options/builds.h"

namespace mvx {

struct JoinRequest {
  Json to_json() const;
  static JoinRequest from_json(const Json& json);

  std::optional<Build> build;  // Or else it is one more copy.
  std::string rules;           // Empty for the run's.
  double timeout = 0;          // In seconds.
  bool at_exec = false;
};

}  // namespace mvx
