// Driving any bytes through Reader and Feeder, for tests and fuzzers. It needs no test framework.
#pragma once

#include <sys/mman.h>

#include <optional>
#include <string_view>

#include "mvx/recording/feeder.h"

namespace mvx::recording {

inline Descriptor file_with(std::string_view bytes) {
  Descriptor file(check(memfd_create("recording", MFD_CLOEXEC), "cannot make a file"));
  if (!write_fully(file.get(), bytes)) throw_errno("cannot write a file");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

// That of a replay with room for a few threads.
class SmallArena : public protocol::Arena {
 public:
  static constexpr protocol::Geometry kGeometry{
      .variant_count = 2, .has_replay = true, .slot_count = 8};

  SmallArena() : file_(file_with({})) {
    check(ftruncate(file_.get(), static_cast<off_t>(kGeometry.total_size())), "cannot size it");
    void* base =
        mmap(nullptr, kGeometry.control_size(), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (base == MAP_FAILED) throw_errno("cannot map the arena");
    static_cast<Arena&>(*this) = {base, kGeometry};
  }
  SmallArena(const SmallArena&) = delete;
  SmallArena& operator=(const SmallArena&) = delete;
  ~SmallArena() { munmap(&run(), kGeometry.control_size()); }

  int descriptor() const { return file_.get(); }

 private:
  Descriptor file_;
};

struct Outcome {
  // Otherwise the feeder is stuck, or has used up its steps.
  bool has_ended() const { return is_dry && (ending || failure); }

  std::optional<End> ending;
  std::optional<Error> failure;
  bool is_dry = false;
  std::size_t rounds = 0;
  std::size_t files = 0;
  std::string notes;  // Their bodies.
};

// There are no consumers, so nothing blocks, and each step but the last few reads a round.
inline Outcome drive_to_end(std::string_view bytes, std::size_t most_steps) {
  Outcome outcome;
  const SmallArena arena;
  const std::atomic<std::uint32_t> consumers = 0;
  Descriptor file = file_with(bytes);
  std::optional<Reader> reader;
  try {
    reader.emplace(std::move(file), "input");
  } catch (const Error& error) {
    outcome.failure = error;
    outcome.is_dry = true;
    return outcome;
  }

  Feeder feeder(
      arena, arena.descriptor(), consumers, std::move(*reader),
      {.on_file = [&](std::uint32_t, const protocol::KnownFile&, Descriptor) { ++outcome.files; },
       .on_symbols = [&](protocol::FileIdentity, Descriptor) { ++outcome.files; },
       .on_note =
           [&](const protocol::Frame& note, ReplayRing::Mark) {
             outcome.notes.append(reinterpret_cast<const char*>(note.body()), note.size);
           },
       .on_round = [&](Round) { ++outcome.rounds; }});
  for (std::size_t step = 0; step < most_steps && !outcome.is_dry; ++step)
    outcome.is_dry = feeder.step() == Feeder::State::kDry;
  outcome.ending = feeder.ending();
  outcome.failure = feeder.failure();
  return outcome;
}

}  // namespace mvx::recording
