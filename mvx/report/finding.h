// A divergence, and what can be said about it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "interpose/syscalls/table.h"
#include "mvx/base/descriptor.h"
#include "mvx/suggest/sample.h"
#include "variants/protocol/diversity.h"
#include "variants/protocol/messages.h"

namespace mvx {

// Returns an invalid descriptor if it has no such file.
using FileFinder = std::function<Descriptor(protocol::FileIdentity)>;

struct Finding {
  unsigned variant = 0;
  protocol::Divergence divergence{};
  std::string reason;  // In words, for a finding that is not about two calls.
  std::uint64_t leader_window = 0;
  std::uint64_t follower_window = 0;
  std::uint32_t slot = 0;  // Of the thread.
  // What sets a perturbed follower apart.
  std::optional<protocol::Displacement> displacement{};
  bool has_heap_fill = false;
  // Files in the format of evidence.h. Either may be null.
  std::shared_ptr<const Descriptor> follower_evidence{};
  std::shared_ptr<const Descriptor> leader_evidence{};
  std::vector<std::string> command{};
  std::string folder{};
  bool is_brief = false;       // As for Symbols.
  FileFinder recorded_file{};  // In a replay.
  // Saves the end of the recording, with `--record-last`. It may throw.
  std::function<void(const std::filesystem::path&)> save_window{};
  // These are set if the follower has gone on, so that the finding stands for all that are like it.
  std::optional<std::uint64_t> key{};
  std::uint64_t count = 1;
  std::vector<suggest::Sample> samples{};
};

// One that the coordinator has made itself.
protocol::Divergence divergence_without_calls(protocol::DivergenceKind kind);

// Where the data went, for a divergence of that kind.
suggest::Stream stream_of(const protocol::Divergence& divergence);

std::string_view kind_of(const Finding& finding);
std::string_view text_of(const protocol::Excerpt& excerpt);
// Such as "called read" or "crashed with SIGSEGV".
std::string action_of(const protocol::Entry& entry);
// A number without a row, such as that of an instruction, gets one that refuses it.
const interpose::syscalls::Description& description_of(const protocol::Entry& entry);
std::string call_name(std::uint64_t number);
std::string signal_name(int signal);

bool is_fault(const protocol::Entry& entry);
// The signal of a fault or of abort(), and otherwise 0.
int crash_signal(const protocol::Entry& entry);

// How the variants differ, in a clause.
std::string describe_difference(const Finding& finding);

}  // namespace mvx
