// The coordinator's part in `mvx replay`, where a recording stands in for variant 0.
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "mvx/hex.h"
#include "mvx/recording/playback.h"
#include "mvx/run/coordinator.h"

namespace mvx {
namespace {

using recording::End;

// How long a follower has got nowhere before it counts as having reached the end of a recording
// that stops in mid-run.
constexpr std::chrono::milliseconds kQuietAtEnd{300};

const char* why_it_ends(End::Cause cause) {
  if (cause == End::Cause::kSizeLimit) return "it reached its size limit";
  return cause == End::Cause::kWriteError ? "no more could be written"
                                          : "another variant took over";
}

bool is_plain_path(const std::string& path) {
  return path.starts_with('/') && std::ranges::all_of(path, [](unsigned char character) {
           return std::isalnum(character) != 0 ||
                  std::string_view("/._+-").find(character) != std::string_view::npos;
         });
}

}  // namespace

void Coordinator::start_playback() {
  std::error_code no_size;
  const std::uintmax_t size = std::filesystem::file_size(options_.replay, no_size);
  playback_ = std::make_unique<recording::Playback>(loop_, arena_, files_, std::move(*recording_),
                                                    no_size ? 0 : size);
  // There is no program to pass signals on to, and the followers end with mvx.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGPIPE})
    sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

// No leader is held up here, so a follower that is merely slow has not stalled.
bool Coordinator::has_stalled_in_replay(unsigned variant, Duration elapsed) {
  if (variants_[variant].is_debugged) return false;
  const Duration debt = variants_[variant].stall_watch.look_without_leader(
      arena_, processes_, variant, elapsed, playback_->awaits_followers());
  if (!playback_->is_incomplete())
    return std::chrono::duration<double>(debt).count() >= options_.stall_timeout;
  if (debt >= kQuietAtEnd) end_variant(variant, VariantState::kExited);
  return false;
}

void Coordinator::tend_playback() {
  const recording::Feeder* feeder = playback_->result();
  if (feeder == nullptr || !processes_.empty() || first_status()) return;
  const End end = feeder->ending().value_or(End{});
  variants_[0].first_status = end.status;
  if (const std::optional<Error>& failure = feeder->failure()) {
    if (divergences_ == 0) failure_ = failure;
    if (divergences_ != 0) say(failure->what());
  } else if (end.cause != End::Cause::kExit) {
    say(std::string("the recording ends before the program does, since ") + why_it_ends(end.cause));
  }
  if (const int error = playback_->print_error(); error != 0 && !failure_ && divergences_ == 0)
    failure_.emplace("cannot print the recorded output: " + describe_errno(error));
}

void Coordinator::add_recorded_evidence(Finding& finding, std::uint32_t slot) {
  finding.recorded_file = std::bind_front(&FileStore::recorded_file, &files_);
  if (!finding.divergence.leader_was_held) return;
  finding.leader_evidence = std::make_shared<Descriptor>(recording::find_evidence(
      options_.replay, slot, arena_.slot(finding.variant, slot).progress.get()));
}

void Coordinator::on_pause(const protocol::Message& message, ProcessId sender) {
  variants_[sender.variant].is_debugged = true;
  const bool is_copy = (arena_.run().loose >> sender.variant & 1) == 0;
  std::string program = is_plain_path(message.text.data()) ? message.text.data() : "";
  if (Descriptor file = is_copy ? files_.recorded_file(message.pause.executable) : Descriptor();
      file.valid()) {
    program = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file.get());
    debugged_files_.push_back(std::move(file));
  }
  say("stopped variant " + std::to_string(sender.variant) + " for a debugger, in process " +
      std::to_string(sender.pid) + "; from another terminal, run:\ngdb -q " + program + " -p " +
      std::to_string(sender.pid) +
      " -ex 'handle SIGSYS SIGSEGV nostop noprint pass' -ex 'tbreak *" +
      to_hex(message.pause.site) + "' -ex 'set language c' -ex 'set {int}" +
      to_hex(message.pause.latch) + " = 1' -ex 'set language auto' -ex continue");
}

}  // namespace mvx
