#include "mvx/recorder/recorder.h"

#include "mvx/base/json.h"

namespace mvx::recording {

Recorder* add_recorder(Supervisor& supervisor, const RecordingFile* file) {
  return file != nullptr ? &supervisor.add<Recorder>(*file) : nullptr;
}

// Each file is queued before the leader may go on, so it precedes the frames that refer to it.
Recorder::Recorder(Supervisor& supervisor, const RecordingFile& file)
    : Feature(supervisor),
      name_(file.name()),
      room_([&file] { return file.room(); }),
      current_(
          std::make_unique<Segment>(Descriptor(check(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0),
                                                     "cannot record to " + quote(name_))),
                                    options_.record_limit, room_, std::nullopt)) {
  supervisor.tap.add(*this);
  supervisor.file_store.on_new_file = [this](std::uint32_t index, Descriptor contents) {
    attach(Kind::kFile, index, encode(arena_.run().known_files[index]), std::move(contents));
  };
  on(protocol::Topic::kCode, From::kLeader, [this](Received& received) {
    add_symbols(received.take_first());
    arena_.answer(received.message);
  });
  on(protocol::Topic::kEvidence, From::kLeader, [this](Received& received) {
    const std::uint64_t progress = arena_.slot_of(received.message).progress.get();
    attach(Kind::kEvidence, received.message.slot, std::string(bytes_of(progress)),
           duplicate(received.first()));
  });
}

Prelude Recorder::make_prelude() const {
  const protocol::Run& run = arena_.run();
  const Origin& origin = supervisor_.origin;
  const Program& program = supervisor_.variants.front().program;
  const Settings settings{
      origin.blocked_signals,    origin.ignored_signals,        origin.stack_limit,
      run.settings.windows,      run.settings.standard_streams, run.settings.failover,
      run.settings.lockstep,     run.settings.relaxed,          run.settings.rewrite,
      run.settings.trap_cpuid,   run.settings.layouts_differ,   run.settings.has_code_layout,
      run.settings.common_window};
  return {program.path, std::filesystem::current_path(), program.arguments, program.environment,
          settings,     run.settings.behaviours};
}

void Recorder::on_start() {
  current_->add_prelude(prelude_ = make_prelude());
  current_->writer().flush();
}

void Recorder::begin_next(Descriptor file, Segment::Start start) {
  const Tap::Hold hold = supervisor_.tap.hold();
  Prelude prelude = prelude_;
  prelude.settings.has_checkpoint = true;
  // A replay takes the first window for the leader's.
  auto& windows = prelude.settings.windows;
  std::iter_swap(windows.begin(), std::ranges::find(windows, start.snapshot->window));
  if (arena_.run().is_immovable) windows.fill(windows.front());
  start.files = files_;
  next_ =
      std::make_unique<Segment>(std::move(file), options_.record_limit, room_, std::move(start));
  next_->add_prelude(prelude);
}

void Recorder::end_next(const std::function<void()>& put_in_place) {
  const Tap::Hold hold = supervisor_.tap.hold();
  std::unique_ptr<Segment> next = std::move(next_);
  if (!put_in_place || !is_active()) return;
  next->writer().flush();
  if (next->writer().failure()) return;
  put_in_place();
  current_ = std::move(next);
  recent_sizes_.clear();
}

void Recorder::for_each_segment(const std::function<void(Segment&)>& visit) {
  visit(*current_);
  if (next_) visit(*next_);
}

void Recorder::attach(Kind kind, std::uint32_t subject, std::string body, Descriptor contents) {
  const std::scoped_lock lock(mutex_);
  if (is_active())
    attachments_.push_back(
        {kind, subject, std::move(body), std::make_shared<Descriptor>(std::move(contents))});
}

void Recorder::add_symbols(Descriptor file) {
  const FileVersion version = version_of(file.get());
  if (files_with_symbols_.size() == protocol::kMaxKnownFiles ||
      !files_with_symbols_.insert(version).second) {
    return;
  }
  const protocol::FileIdentity identity{version.device, version.inode};
  attach(Kind::kSymbols, 0, encode(identity), std::move(file));
}

void Recorder::begin_round() {
  std::unique_lock lock(mutex_);
  const std::vector<Attachment> attachments = std::exchange(attachments_, {});
  lock.unlock();
  for (const Attachment& attachment : attachments) {
    for_each_segment([&](Segment& segment) { segment.add(attachment); });
    if (options_.record_last != 0 && attachment.kind != Kind::kEvidence)
      files_.push_back(attachment);
  }
}

void Recorder::open(std::uint32_t slot, const protocol::RingSlot& ring) {
  for_each_segment([&](Segment& segment) {
    segment.add(Kind::kOpen, slot, bytes_of(Opening{ring.generation, ring.ring_size}));
  });
  has_news_ = true;
}

void Recorder::read(std::uint32_t slot, std::span<const std::byte> frames) {
  for_each_segment([&](Segment& segment) {
    segment.add(Kind::kFrames, slot, {reinterpret_cast<const char*>(frames.data()), frames.size()});
  });
  has_news_ = true;
}

void Recorder::close(std::uint32_t slot, const protocol::RingSlot& ring) {
  for_each_segment([&](Segment& segment) {
    segment.add(Kind::kClose, slot, bytes_of(std::uint32_t{ring.abandoned ? 1U : 0U}));
  });
  has_news_ = true;
}

void Recorder::end_round() {
  const Totals totals = arena_.totals(leader_);
  const Round round{totals.progress, totals.ticks + added_ticks_};
  if (std::exchange(has_news_, false) || round.ticks != last_round_.ticks) {
    last_round_ = round;
    for_each_segment([&](Segment& segment) { segment.add(round); });
  }
  for_each_segment(&Segment::tend);
  if (current_->writer().failure()) stop({});
}

// All of the leader's threads have parked or are dead, so the hold reads their last frames.
void Recorder::before_promotion() {
  const Tap::Hold hold = supervisor_.tap.hold();
  if (!is_active()) return;
  const protocol::Run& run = arena_.run();
  leader_ = run.handover.successor;
  added_ticks_ = last_round_.ticks - arena_.totals(leader_).ticks;
  Handover handover{.window = run.settings.windows[leader_],
                    .is_first_build = (run.first_build >> leader_ & 1) != 0,
                    .is_other_build = (run.crossbuild_variants >> leader_ & 1) != 0,
                    .after_crash = run.handover.after_crash};
  for (const pid_t pid : processes_.pids(leader_))
    handover.representatives.push_back(arena_.ring(processes_.find(pid)->slot).representative);
  for_each_segment([&](Segment& segment) { segment.add(Kind::kHandover, 0, encode(handover)); });
}

void Recorder::flush() {
  if (is_active()) current_->writer().flush();
  if (current_->writer().failure()) stop({});
}

void Recorder::finish(End end) {
  const Tap::Hold hold = supervisor_.tap.hold();
  stop(end);
}

void Recorder::stop(End end) {
  if (!arena_.run().is_recorded.exchange(false)) return;
  current_->writer().finish(end);
  const std::string name = quote(name_);
  std::string reason = "the program has ended";
  if (const std::optional<Writer::Failure> failure = current_->writer().failure()) {
    reason = failure->cause == End::Cause::kSizeLimit
                 ? name + " has reached its size limit"
                 : "cannot write " + name + ": " + failure->reason;
    say("recording stopped: " + reason);
  }
  const std::scoped_lock lock(mutex_);
  why_stopped_ = reason;
}

void Recorder::check_followers(Duration /*elapsed*/, std::uint32_t /*evicted*/) {
  constexpr auto kRatePeriod = std::chrono::seconds(10);
  recent_sizes_.emplace_back(Clock::now(), size());
  while (recent_sizes_.back().first - recent_sizes_.front().first > kRatePeriod)
    recent_sizes_.pop_front();
}

void Recorder::describe_run(Json& run) const {
  std::uint64_t rate = 0;
  if (is_active() && !recent_sizes_.empty()) {
    const auto [then, earlier_size] = recent_sizes_.front();
    const std::chrono::duration<double> period = Clock::now() - then;
    rate = static_cast<std::uint64_t>(static_cast<double>(size() - earlier_size) /
                                      std::max(period.count(), 0.2));
  }
  Json& recording = run["recording"] = {{"path", name_},
                                        {"running", is_active()},
                                        {"bytes", size()},
                                        {"limit", options_.record_limit},
                                        {"bytes_per_second", rate}};
  const std::scoped_lock lock(mutex_);
  if (!recording["running"]) recording["reason"] = why_stopped_;
}

Reader Recorder::read_back() const {
  const std::string link = proc_path_of(current_->writer().descriptor());
  if (!std::filesystem::is_regular_file(link)) throw Error(quote(name_) + " is not a regular file");
  return {
      Descriptor(check(::open(link.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + quote(name_))),
      name_};
}

}  // namespace mvx::recording
