// The coordinator's side of a flow policy: it tells monitors which build a file is, gives them
// their tables, and hears of the calls that those do not allow.
#pragma once

#include <optional>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/base/file.h"
#include "mvx/flow/policy.h"
#include "variants/protocol/tools.h"

namespace mvx::flow {

class Guard {
 public:
  // Throws if the file is bad. For learning it need not exist.
  Guard(std::filesystem::path path, protocol::FlowSettings settings);

  std::uint32_t identify(int file);
  bool covers(std::uint32_t executable) const {
    return policy_.executables.contains(builds_.at(executable));
  }
  // For the first program. Throws unless the policy is for this build of it and of its libraries.
  void require_cover(std::uint32_t executable) const;

  // A file that starts with a FlowTable.
  int table_for(std::uint32_t executable);

  // Learns the step, or else says how it breaks the policy, the first time that it does.
  std::optional<std::string> take(const protocol::FlowStep& step);

  // Saves what has been learned.
  void finish() const;

 private:
  std::uint32_t number_of(const BuildId& build);
  std::string describe(const protocol::FlowStep& step) const;

  std::filesystem::path path_;
  protocol::FlowSettings settings_;
  Policy policy_;
  Policy news_;
  std::vector<BuildId> builds_{BuildId()};  // By number, from kGeneratedCode.
  std::map<FileVersion, std::uint32_t> files_;
  std::map<BuildId, std::string> paths_;
  std::map<std::uint32_t, Descriptor> tables_;
};

}  // namespace mvx::flow
