#include "mvx/replay/playback.h"

#include <thread>

namespace mvx::recording {

Descriptor find_evidence(const std::filesystem::path& path, std::uint32_t slot,
                         std::uint64_t progress) try {
  if (!std::filesystem::is_regular_file(path)) return {};
  Reader reader = open_recording(path);
  while (const std::optional<Entry> entry = reader.next()) {
    if (entry->kind == Kind::kPiece) reader.add_piece(*entry);
    if ((entry->kind < Kind::kFile || entry->kind > Kind::kEvidence) && entry->kind < Kind::kImage)
      continue;
    Descriptor file = reader.take_pieces();
    if (entry->kind == Kind::kEvidence && entry->subject == slot &&
        value_in<std::uint64_t>(entry->body) == progress)
      return file;
  }
  return {};
} catch (const Error&) {
  return {};  // The end of the file.
}

Playback::Playback(Supervisor& supervisor, Reader reader,
                   const std::optional<Checkpoint>& checkpoint)
    : arena_(supervisor.arena),
      file_size_(status_of(reader.descriptor()).st_size),
      feeder_(arena_, arena_.replay_rings().get(), arena_.run().followers.members,
              std::move(reader), handlers(supervisor.file_store), checkpoint),
      worker_(supervisor.loop) {
  worker_.start([this] { run(); });
}

Feeder::Handlers Playback::handlers(FileStore& files) {
  return {.on_file = std::bind_front(&FileStore::add_recorded, &files),
          .on_symbols = std::bind_front(&FileStore::add_symbols, &files),
          .on_note = std::bind_front(&Transcript::add, &transcript_),
          .on_round =
              [this](Round round) {
                // Variant 0 stands for the recording.
                protocol::VariantSlot& leader = arena_.slot(0, kFirstSlot);
                leader.calls.set(round.calls);
                leader.progress.set(round.calls);
                leader.ticks = round.ticks;
                transcript_.end_round();
              },
          .on_handover =
              [this](const Handover& handover) {
                if (handover.after_crash) ++takeovers_;
                if (handover.is_other_build && arena_.has_live_followers())
                  follows_other_build_ = true;
              }};
}

void Playback::run() {
  for (Feeder::State state{}; !worker_.is_ending() && state != Feeder::State::kDry;) {
    awaits_followers_ = false;
    state = feeder_.step();
    const std::optional<End>& ending = feeder_.ending();
    is_incomplete_ = feeder_.failure() || (ending && ending->cause != End::Cause::kExit);
    transcript_.print();
    bar_.show(feeder_.offset(), file_size_);
    awaits_followers_ = state != Feeder::State::kBusy;
    if (state == Feeder::State::kBlocked) feeder_.wait();
  }
  // Output is held back for one round, so it takes two more to release all of it.
  transcript_.end_round();
  transcript_.end_round();
  while (!transcript_.print() && !worker_.is_ending())
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  bar_.clear();
}

}  // namespace mvx::recording
