#include "variants/seeding/capture.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "interpose/protection.h"
#include "interpose/signals.h"
#include "interpose/spawn.h"
#include "variants/descriptors/kinds.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/seeding/carried_state.h"
#include "variants/seeding/kernel_state.h"
#include "variants/seeding/saved_memory.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

// An image that takes longer is given up.
constexpr Nanoseconds kLongestInPause = kSecond;
constexpr Nanoseconds kLongestInHelper = 60 * kSecond;

// What the helper has to know.
struct Job {
  Replica* replica;
  int image;
  int pipe;
  std::uint64_t state_offset;
  KernelState kernel_state;
  bool has_forked;
};
constinit Job job{};
alignas(16) constinit std::array<std::byte, 64 * kKiB> helper_stack{};

void finish_image(Nanoseconds longest) {
  // The image may be restored where nothing is isolated.
  if (is_isolated) interpose::guarded::rearm({0, interpose::guest_range().start});
  Carrier carrier(job.image, job.state_offset);
  std::uint32_t first_slot = job.replica->process->first->slot();
  carrier.carry(first_slot, job.kernel_state);
  carry_process(carrier, *job.replica);
  save_mappings(carrier, *job.replica);
  save_threads(carrier, *job.replica);
  if (!save_frozen_pages(carrier, *job.replica, longest)) return;
  protocol::ImageHeader header{the_variant.window(), job.state_offset};
  Carrier(job.image, 0).carry(header);
}

// The helper's parent ends at once, so that the program has no child which it has not made. It
// closes the program's descriptors first, or a connection would outlive its close.
void start_helper() {
  const auto [low, high] = std::minmax(job.image, job.pipe);
  bool has_closed = !failed(sys(SYS_close_range, high + 1, ~0U, 0));
  if (low > 0) has_closed &= !failed(sys(SYS_close_range, 0, low - 1, 0));
  if (low + 1 < high) has_closed &= !failed(sys(SYS_close_range, low + 1, high - 1, 0));
  const long child = has_closed ? sys(SYS_clone, SIGCHLD, 0, 0, 0, 0) : -EPERM;
  if (child == 0) {
    sys(SYS_prctl, PR_SET_NAME, "mvx-snapshot");
    interpose::apply_real_mask(~interpose::kTrapSignals);
    finish_image(kLongestInHelper);
  }
  job.has_forked = child > 0;
  for (;;) sys(SYS_exit, 0);
}

// A filter of the program's might not let it wait, and is judged by the calling thread's state.
bool leave_to_helper(const Replica& replica) {
  if (!the_variant.run().gathering.may_fork || replica.process_slot().has_pid_namespace ||
      sys(SYS_wait4, INT32_MAX, nullptr, __WCLONE | WNOHANG, nullptr) != -ECHILD)
    return false;
  const long parent = interpose::spawn_helper(CLONE_VFORK, helper_stack, start_helper);
  if (!failed(parent)) sys(SYS_wait4, parent, nullptr, __WCLONE, nullptr);
  return job.has_forked;
}

// A write past the program's limit would raise SIGXFSZ in it.
class UnlimitedFileSize {
 public:
  UnlimitedFileSize() {
    sys(SYS_getrlimit, RLIMIT_FSIZE, &own_);
    holds_ = own_.rlim_cur == RLIM_INFINITY ||
             !failed(interpose::set_own_limit(RLIMIT_FSIZE, {RLIM_INFINITY, RLIM_INFINITY}));
  }
  UnlimitedFileSize(const UnlimitedFileSize&) = delete;
  UnlimitedFileSize& operator=(const UnlimitedFileSize&) = delete;
  ~UnlimitedFileSize() {
    if (own_.rlim_cur != RLIM_INFINITY && holds_) interpose::set_own_limit(RLIMIT_FSIZE, own_);
  }

  bool holds() const { return holds_; }

 private:
  rlimit own_{};
  bool holds_;
};

}  // namespace

void capture_process(Replica& replica) {
  std::array files = {-1, -1};
  // A follower could not read on in its own /proc/self/maps.
  if (has_own_copies() || replica.hidden()[Hidden::kRings] < 0 ||
      !Answer(make_message(replica, Topic::kFetchImage)).take(files))
    return;
  const ScopedDescriptor image(files[0]);
  const ScopedDescriptor pipe(files[1]);
  const UnlimitedFileSize unlimited;
  if (!unlimited.holds()) return;

  Carrier carrier(image.get(), sizeof(protocol::ImageHeader));
  carry_unread_bytes(carrier);
  if (!save_unfrozen_pages(carrier, replica, kLongestInPause)) return;
  job = {&replica, image.get(), pipe.get(), carrier.offset(), read_kernel_state(), false};
  const interpose::SignalSet mask = interpose::block_all_signals();
  const bool has_helper = leave_to_helper(replica);
  interpose::apply_real_mask(mask);
  if (!has_helper) finish_image(kLongestInPause);
}

}  // namespace variants
