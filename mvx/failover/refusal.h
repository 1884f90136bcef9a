#pragma once

#include <string>

#include "mvx/base/error.h"
#include "variants/protocol/handover.h"

namespace mvx {

// Why leadership cannot pass to a follower.
class Refusal : public Error {
 public:
  enum class Kind { kLasting, kPassing };

  explicit Refusal(const std::string& reason, Kind kind = Kind::kLasting)
      : Error(reason), kind_(kind) {}

  // Whether the reason depends on where the program was paused, so that another try may succeed.
  bool may_pass() const { return kind_ == Kind::kPassing; }

 private:
  Kind kind_;
};

// `call` is the number of the call that it is about, if any.
Refusal refusal_for(protocol::RefusalReason refusal_reason, unsigned variant, std::uint32_t call);

}  // namespace mvx
