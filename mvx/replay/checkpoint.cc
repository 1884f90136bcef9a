#include "mvx/replay/checkpoint.h"

#include "mvx/base/file.h"
#include "mvx/base/text.h"
#include "mvx/seeding/mirror_copies.h"
#include "mvx/seeding/seed_service.h"

namespace mvx::recording {
namespace {

constexpr std::size_t kLargestDescription = std::size_t{16} << 20;

// Returns false if the entry is malformed or out of place.
bool take(const Entry& entry, Reader& reader, FileStore& files, Snapshot& snapshot) {
  if (entry.kind == Kind::kPiece) {
    reader.add_piece(entry);
  } else if (entry.kind == Kind::kImage) {
    snapshot.images[entry.subject] = reader.take_pieces();
  } else if (entry.kind == Kind::kMirror && entry.subject < protocol::kMaxMirrors) {
    snapshot.mirrors[entry.subject] = {value_in<std::uint32_t>(entry.body), reader.take_pieces()};
  } else if (entry.kind == Kind::kFile && entry.subject < protocol::kMaxKnownFiles) {
    const auto known = decode<protocol::KnownFile>(entry.body);
    if (known) files.add_recorded(entry.subject, *known, reader.take_pieces());
    return known.has_value();
  } else {
    const auto identity =
        entry.kind == Kind::kSymbols ? decode<protocol::FileIdentity>(entry.body) : std::nullopt;
    if (identity) files.add_symbols(*identity, reader.take_pieces());
    return identity.has_value();
  }
  return true;
}

Checkpoint read_checkpoint(Reader& reader, FileStore& files, Snapshot& snapshot) {
  for (std::optional<Entry> entry; (entry = reader.next()) && entry->kind != Kind::kCheckpoint;) {
    if (!take(*entry, reader, files, snapshot)) throw reader.damage("an entry is out of place");
  }
  const Descriptor text = reader.take_pieces();
  const std::optional<Checkpoint> checkpoint =
      decode<Checkpoint>(read_file(proc_path_of(text.get()), kLargestDescription).value_or(""));
  if (!checkpoint || checkpoint->processes.empty())
    throw reader.damage("its checkpoint is malformed");
  return *checkpoint;
}

// Each process comes once, and after its parent.
void make_plan(const Checkpoint& checkpoint, const Reader& reader, Snapshot& snapshot) {
  using protocol::PlannedProcess;
  const auto is_planned = [&](std::uint32_t slot) {
    return std::ranges::count(snapshot.plan, slot, &PlannedProcess::slot) != 0;
  };
  for (const Checkpoint::Process& process : checkpoint.processes) {
    const auto thread =
        std::ranges::find(checkpoint.threads, process.slot, &Checkpoint::Thread::slot);
    if (thread == checkpoint.threads.end() || !snapshot.images.contains(process.slot) ||
        is_planned(process.slot) ||
        (process.parent != PlannedProcess::kOrphan && !is_planned(process.parent)))
      throw reader.damage("its checkpoint has an impossible process");
    PlannedProcess& planned = snapshot.plan.emplace_back();
    planned.slot = process.slot;
    planned.generation = thread->generation;
    planned.parent = process.parent;
    planned.credentials.are_own = true;
    const rlim_t most = limit_on(RLIMIT_STACK).rlim_max;
    planned.limits[RLIMIT_STACK] = {std::min(process.stack_limit, most), most};
  }
}

}  // namespace

Checkpoint seed_from_checkpoint(Supervisor& supervisor, Reader& reader) {
  if (!supervisor.options.other_builds.empty())
    throw Error(
        "the recording starts at a checkpoint, from which only the recorded build can go on");
  const auto snapshot = std::make_shared<Snapshot>();
  Checkpoint checkpoint = read_checkpoint(reader, supervisor.file_store, *snapshot);
  make_plan(checkpoint, reader, *snapshot);
  snapshot->state = Snapshot::State::kWhole;
  supervisor.first_slot = snapshot->plan.front().slot;

  auto& service = supervisor.add<SeedService>();
  for (unsigned id = 1; id < supervisor.variants.size(); ++id) {
    for (const auto& [index, mirror] : snapshot->mirrors)
      supervisor.file_store.adopt_mirror(id, index, mirror.generation,
                                         copy_of_file(mirror.file.get()));
    service.serve(id, snapshot);
    supervisor.arena.run().descents[id].pointer_forms = checkpoint.pointer_forms;
    supervisor.variants[id].is_seeding = true;
  }
  return checkpoint;
}

}  // namespace mvx::recording
