#include "mvx/recorder/flight_recorder.h"

#include <sys/sendfile.h>

#include "mvx/base/file.h"

namespace mvx::recording {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kMostWindows = 10;
// The leader spends no more than about a fiftieth of its time in the pauses for checkpoints.
constexpr int kRestPerPause = 50;

void save_window(int from, off_t size, const std::string& ending,
                 const std::filesystem::path& path) {
  const std::string refusal = "cannot write " + quote(path.native());
  const Descriptor file(check(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR), refusal));
  off_t done = 0;
  while (done < size && sendfile(file.get(), from, &done, size - done) > 0) continue;
  if (done == size && write_fully(file.get(), ending)) return;
  const int error = errno;
  unlink(path.c_str());
  throw_errno(refusal, error);
}

}  // namespace

FlightRecorder::FlightRecorder(Supervisor& supervisor, Recorder& recorder, RecordingFile& file,
                               Seeder& seeder)
    : Feature(supervisor),
      recorder_(recorder),
      file_(file),
      seeder_(seeder),
      next_file_(file.make_successor()) {}

Segment::Start FlightRecorder::describe_start(std::shared_ptr<const Snapshot> snapshot) const {
  const unsigned leader = supervisor_.leader();
  const protocol::VariantHeader& header = arena_.header(leader);
  Segment::Start start{
      .checkpoint = {.ticket = arena_.run().turn.current_ticket(),
                     .shared_anonymous_count = header.shared_anonymous_count,
                     .pipe_count = header.pipes.pipe_count,
                     .pointer_forms = seeder_.pointer_forms(),
                     .is_first_build = (arena_.run().first_build >> leader & 1) != 0},
      .snapshot = std::move(snapshot),
      .files = {},
      .earlier_calls = arena_.totals(leader).progress};
  for (const protocol::PlannedProcess& process : start.snapshot->plan)
    start.checkpoint.processes.push_back(
        {process.slot, process.parent, process.limits[RLIMIT_STACK].rlim_cur});
  for (const std::uint32_t slot : seeder_.snapshots().slots_in_use()) {
    const protocol::RingSlot& ring = arena_.ring(slot);
    const protocol::VariantSlot& thread = arena_.slot(leader, slot);
    start.checkpoint.threads.push_back({slot, ring.generation, ring.ring_size,
                                        ring.head.published(), thread.progress.get(),
                                        thread.real_tid == 0, ring.head.closed()});
    start.earlier_calls -= thread.progress.get();
  }
  return start;
}

void FlightRecorder::take_checkpoint() {
  next_file_ = file_.make_successor();
  seeder_.snapshots().take([this](const std::shared_ptr<Snapshot>& snapshot) {
    calls_at_checkpoint_ = arena_.totals(supervisor_.leader()).progress;
    recorder_.begin_next(duplicate(next_file_.get()), describe_start(snapshot));
  });
  not_before_ = Clock::now() + kRestPerPause * seeder_.snapshots().last_pause();
}

// One that lags may yet diverge in what only the current file has.
bool FlightRecorder::have_followers_passed_checkpoint() const {
  for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
    if (!supervisor_.variants[id].end_state && arena_.totals(id).progress < calls_at_checkpoint_)
      return false;
  }
  return true;
}

void FlightRecorder::rotate() {
  const std::uint64_t half = options_.record_last / 2;
  if (const Segment* next = recorder_.next()) {
    if (next->has_failed()) {
      recorder_.end_next();
      next_file_ = {};
      throw Error("its snapshot cannot be taken or stored");
    }
    if (next->history_size() < std::max<std::uint64_t>(half, 1) ||
        !have_followers_passed_checkpoint())
      return;
    recorder_.end_next([this] { file_.replace_with(std::move(next_file_)); });
    backoff_ = {};
  }
  if (recorder_.current().history_size() >= half && Clock::now() >= not_before_ &&
      !seeder_.busy_with())
    take_checkpoint();
}

void FlightRecorder::after_events() {
  constexpr unsigned kQuietFailures = 3;
  if (!recorder_.is_active() || processes_.pids(supervisor_.leader()).empty()) {
    if (recorder_.next() != nullptr) recorder_.end_next();
    next_file_ = {};
    return;
  }
  try {
    rotate();
  } catch (const Error& error) {
    if (backoff_.failures() == kQuietFailures)
      say("{}{}", "the recording grows until a checkpoint succeeds: ", error.what());
    not_before_ = Clock::now() + backoff_.after_failure();
  }
}

std::function<void(const std::filesystem::path&)> FlightRecorder::cut_window() {
  const Tap::Hold hold = supervisor_.tap.hold();
  recorder_.flush();
  if (!recorder_.is_active()) return {};
  const Writer& writer = recorder_.current().writer();
  // The file may have lost its name by the time that the report is ready.
  return [file = std::make_shared<Descriptor>(reopen(writer.descriptor(), O_RDONLY)),
          size = writer.size(), ending = writer.ending_block({End::Cause::kReport, 0}),
          count = window_count_](const std::filesystem::path& path) {
    if (*count == kMostWindows) throw Error("the run has kept {} already", kMostWindows);
    save_window(file->get(), static_cast<off_t>(size), ending, path);
    ++*count;
  };
}

}  // namespace mvx::recording
