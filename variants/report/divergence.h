// A follower that cannot go on says why, and ends.
#pragma once

#include <algorithm>
#include <string_view>

#include "variants/engine/call.h"
#include "variants/engine/mismatch.h"
#include "variants/protocol/messages.h"

namespace variants {

namespace stage {
// These two have a const Call as their subject. At the first, hooks add what they know.
struct Describing {
  protocol::Divergence& divergence;
};
// The message is complete, and the thread is about to gather its evidence and send both.
struct Reporting {
  const Message& message;
};
// It has sent them. The subject is the Replica.
struct Reported {};
}  // namespace stage

// The coordinator ends the whole variant when it gets the message.
Message describe_divergence(const Call& call, const Mismatch& mismatch);
[[noreturn]] void report_and_wait(const Call& call, const Message& message, int evidence);
[[noreturn]] void report_divergence(const Call& call, const Mismatch& mismatch);

inline void copy_name(protocol::Name& to, std::string_view name) {
  to = {};
  std::ranges::copy(interpose::first(name, to.size() - 1), to.begin());
}

}  // namespace variants
