// The state of runs in Prometheus's text exposition format.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "mvx/base/json.h"

namespace mvx {

struct ObservedRun {
  uid_t owner = 0;
  std::string name;
  Json status;  // Null if the run does not answer.
};

std::string to_metrics(std::span<const ObservedRun> runs);

}  // namespace mvx
