// What the coordinator does with the monitors' messages.
#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>

#include "mvx/recording/recorder.h"
#include "mvx/resources.h"
#include "mvx/rules/toml_file.h"
#include "mvx/run/coordinator.h"

namespace mvx {
namespace {

using protocol::DivergenceKind;
using protocol::Topic;

// A program can make any number of them.
constexpr std::size_t kMaxNotices = 100;

}  // namespace

void Coordinator::read_messages() {
  while (std::optional<Received> received = channel_.receive()) handle(*received);
}

void Coordinator::handle(Received& received) {
  const protocol::Message& message = received.message;
  if (message.variant >= variants_.size()) return;
  if (message.topic == Topic::kStarted) return on_process_start(received);
  if (succession_.handle(received)) return;
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  if (!sender || handle_for_tools(received, *sender)) return;
  const bool is_first = sender->pid == variants_[sender->variant].first_pid;
  if (message.topic == Topic::kOffer) {
    if (sender->variant == leader() || arena_.run().mixed) files_.offer(received.take_first());
    arena_.answer(sender->variant, message.slot);
    // They ran dry during the search, and a short program would end before their nap does.
    arena_.run().followers.rouse();
  } else if (message.topic == Topic::kCannotRun && is_first &&
             arena_.totals(sender->variant).calls == 0) {
    const Error error =
        cannot_run(builds_[sender->variant].command.front(), message.error, message.notice);
    if (is_joining(sender->variant)) return give_up_join(error.what());
    if (!failure_) failure_ = error;
    end_all_variants();
  } else if (sender->variant == leader()) {
    handle_leader(received, *sender);
  } else {
    handle_follower(received, *sender);
  }
}

void Coordinator::handle_leader(Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  if (message.topic == Topic::kNotice) {
    on_notice(message);
  } else if (message.topic == Topic::kEvidence) {
    if (recorder_)
      recorder_->add_evidence(message.slot,
                              Descriptor(fcntl(received.first(), F_DUPFD_CLOEXEC, 0)));
    leader_evidence_[message.slot] = std::make_shared<Descriptor>(received.take_first());
  } else if (message.topic == Topic::kCode) {
    if (recorder_) recorder_->add_symbols(received.take_first());
    arena_.answer(sender.variant, message.slot);
  } else if (message.topic == Topic::kSource) {
    files_.add_source(message.index, message.generation, received.take_first());
  } else if (message.topic == Topic::kFailure) {
    failure_ = Error(blame_limits(printable(message.text.data())));
    // A process that cannot go on is no reason to end the rest of a server.
    if (sender.pid == variants_[sender.variant].first_pid) end_all_variants();
  }
}

void Coordinator::handle_follower(Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  const unsigned variant = sender.variant;
  const std::string text = message.text.data();
  const bool may_take_over =
      !arena_.run().confined && !options_.stops_on_divergence() && !is_joining(variant);
  if (message.topic == Topic::kFetchFile) {
    send_descriptors(received.first(), {files_.known_file(message.index)});
  } else if (message.topic == Topic::kFetchMirror) {
    send_descriptors(received.first(), {files_.mirror(variant, message.index, message.generation)});
  } else if (message.topic == Topic::kFetchPrivateCopy) {
    send_descriptors(received.first(), {files_.private_copy(variant, text).get()});
  } else if (message.topic == Topic::kNotice && message.notice == protocol::Notice::kUnconfined) {
    variants_[variant].lacks_confinement = true;
    on_notice(message);
  } else if (message.topic == Topic::kEvidence) {
    variants_[variant].last_evidence = std::move(received);
  } else if (message.topic == Topic::kPaused && playback_) {
    on_pause(message, sender);
  } else if (message.topic == Topic::kWarning) {
    if (variants_[variant].warnings.size() < kMaxNotices) {
      variants_[variant].warnings.insert(
          fmt::format("it would have written {} differently", quote(text)));
    }
  } else if (message.topic == Topic::kSurvived && may_take_over &&
             arena_.ring(message.slot).is_crashing) {
    survivors_.emplace(variant, Survivor{message.slot, finding_from(received, variant)});
  } else if (message.topic == Topic::kDivergence || message.topic == Topic::kSurvived) {
    if (options_.breakpoint.kind == protocol::Breakpoint::Kind::kAtDivergence &&
        !variants_[variant].fate)
      variants_[variant].debugged_pid = sender.pid;
    // A sanitizer's finding has no call.
    const bool crashed = message.divergence.follower.number ==
                             static_cast<std::uint64_t>(protocol::Pseudo::kFault) ||
                         (message.divergence.kind == DivergenceKind::kCrash &&
                          message.divergence.follower.number == protocol::kNoCall.number);
    diverge(crashed ? VariantState::kCrashed : VariantState::kDiverged,
            finding_from(received, variant));
  } else if (message.topic == Topic::kFailure) {
    diverge(variant, VariantState::kDropped, DivergenceKind::kUnsupported, blame_limits(text));
  }
}

void Coordinator::on_process_start(const Received& received) {
  const protocol::Message& message = received.message;
  const ProcessId process{message.real_pid, message.variant, message.slot};
  // A follower must not get mvx to kill, or wait for, a process of its choosing.
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  const bool plausible = message.from_parent ? sender && sender->variant == process.variant
                                             : received.sender == process.pid;
  if (!plausible) return;

  std::uint32_t& announced = variants_[process.variant].announced_generation[process.slot];
  if (static_cast<std::int32_t>(message.generation - announced) > 0) {
    announced = message.generation;
    std::optional<Lifeline> lifeline;
    if (kills_by_pid(process.variant)) lifeline.emplace().tie_to(process.pid);
    processes_.add(process, std::move(lifeline));
    if (kills_by_pid(process.variant) && variants_[process.variant].fate)
      processes_.send_signal(process.pid, SIGKILL);
  }
  if (!message.from_parent) arena_.answer(process.variant, process.slot);
}

void Coordinator::on_notice(const protocol::Message& message) {
  const std::string path = message.text.data();
  if (message.notice == protocol::Notice::kFixedAddress) {
    if (not_diversified_.size() < kMaxNotices) not_diversified_.insert(path);
  } else if (message.notice == protocol::Notice::kJemalloc) {
    not_diversified_.insert(
        "with jemalloc: threads' stacks and storage, and the first 2 MiB of each arena");
  } else if (message.notice != protocol::Notice::kNone && notices_.size() < kMaxNotices) {
    const std::string line = path.empty() ? std::string(explain(message.notice))
                                          : cannot_run(path, 0, message.notice).what();
    if (notices_.insert(line).second) say(line);
  }
}

}  // namespace mvx
