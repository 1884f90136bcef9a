// What the coordinator does with the monitors' messages.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>

#include <csignal>

#include "mvx/proc.h"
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
// The rest of the table of known files is for the leader.
constexpr unsigned kMostOffersOfFollower = 256;

}  // namespace

void Coordinator::open_channel(unsigned variant) {
  // Variant 0 of a replay has none of its own.
  while (channels_.size() < variant) channels_.emplace_back(arena_.geometry(), channels_.size());
  Channel channel(arena_.geometry(), variant);
  if (variant < channels_.size()) loop_.forget(channels_[variant].descriptor());
  variant < channels_.size() ? channels_[variant] = std::move(channel)
                             : channels_.emplace_back(std::move(channel));
  loop_.watch(channels_[variant].descriptor(), [this, variant] {
    read_messages_of(variant);
    if (channels_[variant].has_ended()) loop_.forget(channels_[variant].descriptor());
  });
}

void Coordinator::read_messages() {
  for (unsigned variant = 0; variant < channels_.size(); ++variant) read_messages_of(variant);
}

void Coordinator::read_messages_of(unsigned variant) {
  // That is more than a socket holds, and keeps one that never stops from holding up the rest.
  constexpr int kMostAtOnce = 256;
  std::optional<Received> received;
  for (int count = 0; count < kMostAtOnce && channels_[variant].receive(received); ++count) {
    // What a follower says may be about something that the leader has said before.
    if (variant != leader()) {
      read_messages_of(leader());
      drop_evicted_followers();
    }
    if (received) handle(*received);
  }
}

void Coordinator::handle(Received& received) {
  const protocol::Message& message = received.message;
  if (message.variant >= variants_.size()) return;
  if (message.topic == Topic::kStarted) return on_process_start(received);
  if (serve_descriptors(received) || succession_.handle(received)) return;
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  if (!sender || sender->variant != message.variant || handle_for_tools(received, *sender)) return;
  const bool is_first = sender->pid == variants_[sender->variant].first_pid;
  if (message.topic == Topic::kOffer) {
    const bool may_offer =
        sender->variant == leader() ||
        (arena_.run().mixed && ++variants_[sender->variant].offers <= kMostOffersOfFollower);
    if (may_offer) files_.offer(received.take_first());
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
  if (message.topic == Topic::kNotice && message.notice == protocol::Notice::kNotDumpable) {
    // Those processes could otherwise open the program's rings through mvx.
    prctl(PR_SET_DUMPABLE, 0);
    arena_.answer(sender.variant, message.slot);
  } else if (message.topic == Topic::kNotice) {
    on_notice(message);
  } else if (message.topic == Topic::kUnguard) {
    guards_.release(message.offset);
    arena_.answer(sender.variant, message.slot);
  } else if (message.topic == Topic::kFindData) {
    arena_.slot(sender.variant, message.slot).offset_answer =
        find_data(received.first(), message.offset);
    arena_.answer(sender.variant, message.slot);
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
    on_failure(message, sender);
  }
}

// A process that cannot go on is no reason to end the rest of a server.
void Coordinator::on_failure(const protocol::Message& message, ProcessId sender) {
  const std::string line = blame_limits(printable(message.text.data()));
  if (sender.pid == variants_[sender.variant].first_pid) {
    failure_ = Error(line);
    return end_all_variants();
  }
  has_failed_in_part_ = true;
  if (notices_.size() < kMaxNotices && notices_.insert(line).second) say(line);
}

void Coordinator::handle_follower(Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  const unsigned variant = sender.variant;
  const std::string text = message.text.data();
  const bool may_take_over =
      !arena_.run().confined && !options_.stops_on_divergence() && !is_joining(variant);
  if (message.topic == Topic::kFetchFile || message.topic == Topic::kFetchMirror ||
      message.topic == Topic::kFetchPrivateCopy) {
    serve_follower(received, sender);
  } else if (message.topic == Topic::kNotice && message.notice == protocol::Notice::kUnconfined) {
    variants_[variant].lacks_confinement = true;
    on_notice(message);
  } else if (message.topic == Topic::kEvidence) {
    received.attached.resize(1);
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
  const auto is_new_child = [&] {
    const std::optional<pid_t> parent = message.from_parent ? parent_of(process.pid) : std::nullopt;
    return message.generation == arena_.slot(process.variant, process.slot).generation &&
           (!parent || parent == getpid() || processes_.find(*parent)) &&
           !processes_.find(process.pid) && !processes_.has(process.variant, process.slot) &&
           (playback_ || is_joining(process.variant) ||
            (process.slot < arena_.slots_used() &&
             message.generation == arena_.ring(process.slot).generation));
  };
  if (static_cast<std::int32_t>(message.generation - announced) > 0 && is_new_child()) {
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
                             : message.notice == protocol::Notice::kFileCapabilities
                                 ? fmt::format("{} {}", quote(path), explain(message.notice))
                                 : cannot_run(path, 0, message.notice).what();
    if (notices_.insert(line).second) say(line);
  }
}

}  // namespace mvx
