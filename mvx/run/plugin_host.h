// What the leader's processes need in order to load plugins.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "mvx/descriptor.h"
#include "mvx/file_version.h"
#include "variants/protocol/arena.h"

namespace mvx {

// A library, and then its arguments.
using PluginCommand = std::vector<std::string>;

class PluginHost {
 public:
  // Throws if a library is not there.
  explicit PluginHost(const std::vector<PluginCommand>& plugins);

  // The answer to kFetchPluginHost.
  std::vector<int> files() const { return {executable_.get(), strings_.get()}; }

  // It replaces nothing if the file has no such function, or that cannot be detoured.
  protocol::Detour find_function(int file, const std::string& name);

 private:
  Descriptor executable_;
  Descriptor strings_;
  std::map<std::pair<FileVersion, std::string>, protocol::Detour> functions_;
};

}  // namespace mvx
