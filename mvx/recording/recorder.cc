#include "mvx/recording/recorder.h"

#include <fcntl.h>

namespace mvx::recording {

Recorder::Recorder(const RecordingFile& file, std::uint64_t size_limit, const SharedArena& arena)
    : name_(file.name()),
      arena_(arena),
      writer_(Descriptor(check(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0),
                               "cannot record to " + quote(name_))),
              size_limit, [&file] { return file.room(); }) {}

void Recorder::begin(Prelude prelude) {
  const protocol::Run& run = arena_.run();
  Settings& settings = prelude.settings;
  settings.windows = run.windows;
  settings.standard_streams = run.standard_streams;
  settings.failover = run.failover;
  settings.lockstep = run.lockstep;
  settings.relaxed = run.relaxed;
  settings.rewrite = run.rewrite;
  settings.trap_cpuid = run.trap_cpuid;
  settings.layouts_differ = run.layouts_differ;

  for (std::size_t i = 0; i < protocol::kBehaviourNames.size(); ++i) {
    if (run.behaviours.has(static_cast<protocol::Behaviour>(i)))
      writer_.add(Kind::kBehaviour, 0, protocol::kBehaviourNames[i]);
  }
  writer_.add(Kind::kPath, 0, prelude.path);
  writer_.add(Kind::kFolder, 0, prelude.folder);
  for (const std::string& argument : prelude.arguments) writer_.add(Kind::kArgument, 0, argument);
  for (const std::string& variable : prelude.environment) writer_.add(Kind::kVariable, 0, variable);
  writer_.add(Kind::kSettings, 0, encode(settings));
  writer_.flush();
}

void Recorder::attach(Attachment attachment) {
  const std::scoped_lock lock(mutex_);
  if (is_active()) attachments_.push_back(std::move(attachment));
}

void Recorder::add_file(std::uint32_t index, Descriptor contents) {
  attach({Kind::kFile, index, encode(arena_.run().known_files[index]), std::move(contents)});
}

void Recorder::add_symbols(Descriptor file) {
  const FileVersion version = version_of(file.get());
  if (files_with_symbols_.size() == protocol::kMaxKnownFiles ||
      !files_with_symbols_.insert(version).second) {
    return;
  }
  const protocol::FileIdentity identity{version.device, version.inode};
  attach({Kind::kSymbols, 0, encode(identity), std::move(file)});
}

void Recorder::add_evidence(std::uint32_t slot, Descriptor evidence) {
  const std::uint64_t progress = arena_.slot(arena_.run().leader, slot).progress.get();
  attach({Kind::kEvidence, slot, std::string(bytes_of(progress)), std::move(evidence)});
}

void Recorder::begin_round() {
  std::unique_lock lock(mutex_);
  const std::vector<Attachment> attachments = std::exchange(attachments_, {});
  lock.unlock();
  for (const Attachment& attachment : attachments) {
    writer_.add_pieces(attachment.contents.get());
    writer_.add(attachment.kind, attachment.subject, attachment.body);
  }
}

void Recorder::open(std::uint32_t slot, const protocol::RingSlot& ring) {
  writer_.add(Kind::kOpen, slot, bytes_of(Opening{ring.generation, ring.ring_size}));
  has_news_ = true;
}

void Recorder::read(std::uint32_t slot, std::span<const std::byte> frames) {
  writer_.add(Kind::kFrames, slot, {reinterpret_cast<const char*>(frames.data()), frames.size()});
  has_news_ = true;
}

void Recorder::close(std::uint32_t slot, const protocol::RingSlot& ring) {
  writer_.add(Kind::kClose, slot, bytes_of(std::uint32_t{ring.abandoned ? 1U : 0U}));
  has_news_ = true;
}

void Recorder::end_round() {
  const Totals totals = arena_.totals(arena_.run().leader);
  if (std::exchange(has_news_, false) || totals.ticks != last_round_.ticks) {
    last_round_ = {totals.progress, totals.ticks};
    writer_.add(Kind::kRound, 0, bytes_of(last_round_));
  }
  writer_.tend();
  if (writer_.failure()) stop({});
}

void Recorder::flush() {
  if (is_active()) writer_.flush();
  if (writer_.failure()) stop({});
}

void Recorder::stop(End end) {
  if (!arena_.run().is_recorded.exchange(false)) return;
  writer_.finish(end);
  const std::string name = quote(name_);
  if (const std::optional<Writer::Failure> failure = writer_.failure()) {
    say("recording stopped: " + (failure->cause == End::Cause::kSizeLimit
                                     ? name + " has reached its size limit"
                                     : "cannot write " + name + ": " + failure->reason));
  } else if (end.cause == End::Cause::kPromotion) {
    say("recording stopped: " + name + " ends where another variant takes over");
  }
}

Reader Recorder::read_back() const {
  const std::string link = "/proc/self/fd/" + std::to_string(writer_.descriptor());
  if (!std::filesystem::is_regular_file(link)) throw Error(quote(name_) + " is not a regular file");
  return {
      Descriptor(check(::open(link.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + quote(name_))),
      name_};
}

}  // namespace mvx::recording
