#include "mvx/report/analysis.h"

#include <zlib.h>

#include <algorithm>

#include "interpose/syscalls/table.h"
#include "mvx/base/text.h"
#include "mvx/report/backtrace.h"
#include "mvx/report/sanitizer_text.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;
using protocol::DivergenceKind;

constexpr std::size_t kFramesInSignature = 3;

ArgumentDetails details_from(const protocol::Samples& samples,
                             const std::array<protocol::DescriptorName, 6>& names) {
  ArgumentDetails details;
  for (std::size_t i = 0; i < details.size(); ++i) {
    const protocol::Sample& sample = samples[i];
    if (sample.exists)
      details[i].bytes.emplace(sample.bytes.data(), sample.bytes.data() + sample.size);
    details[i].lacks_end = sample.is_cut;
    details[i].descriptor_name = names[i].data();
  }
  return details;
}

// A sample is of the start of the data, and an excerpt of the place that matters.
void prefer_excerpt(ArgumentDetails& details, const protocol::Divergence& divergence,
                    const protocol::Entry& entry, const protocol::Excerpt& excerpt) {
  using syscalls::Kind;
  if (divergence.kind != DivergenceKind::kData || !divergence.has_excerpts ||
      entry.number > UINT32_MAX) {
    return;
  }
  const syscalls::Description& description = syscalls::describe(entry.number, entry.arguments);
  for (const int index : description.those_of(Kind::kData, Kind::kQueueMessage)) {
    const syscalls::Argument& argument = description.arguments[index];
    ArgumentDetail& detail = details[index];
    detail.bytes = text_of(excerpt);
    detail.lacks_start = divergence.excerpt_offset != 0;
    detail.lacks_end =
        argument.kind == Kind::kData && argument.link != syscalls::kNoLink
            ? divergence.excerpt_offset + excerpt.size < entry.arguments[argument.link]
            : excerpt.size == excerpt.bytes.size();
  }
}

bool is_sanitizers(const Finding& finding, const Analysis& analysis) {
  return finding.divergence.kind == DivergenceKind::kCrash && !analysis.sanitizer_text.empty();
}

bool follower_crashed(const Finding& finding, const Analysis& analysis) {
  return crash_signal(finding.divergence.follower) != 0 ||
         (is_sanitizers(finding, analysis) && analysis.follower.dump &&
          !analysis.follower.dump->sanitizer_text.empty());
}

// The side that is nearest to the bug, as far as there is a backtrace for it.
const Side& culprit(const Finding& finding, const Analysis& analysis) {
  if (follower_crashed(finding, analysis)) return analysis.follower;
  const bool leader_crashed =
      crash_signal(finding.divergence.leader) != 0 || is_sanitizers(finding, analysis);
  const bool is_leader =
      (leader_crashed && !analysis.leader.backtrace.empty()) || analysis.follower.backtrace.empty();
  return is_leader ? analysis.leader : analysis.follower;
}

std::string what_happened(const Finding& finding, const Analysis& analysis) {
  const protocol::Divergence& divergence = finding.divergence;
  if (is_sanitizers(finding, analysis))
    return std::string(sanitizer_bug_type(analysis.sanitizer_text));
  // The call that the other side has gone on to depends on the input.
  if (const int signal = crash_signal(divergence.follower)) return signal_name(signal);
  if (const int signal = crash_signal(divergence.leader)) return "leader " + signal_name(signal);
  return call_name(divergence.leader.number) + " " + call_name(divergence.follower.number) + " " +
         std::to_string(divergence.argument);
}

std::string signature_of(const Finding& finding, const Analysis& analysis, Backtrace frames) {
  std::string facts = std::string(kind_of(finding)) + " " + what_happened(finding, analysis);
  frames.resize(std::min(frames.size(), kFramesInSignature));
  for (const Frame& frame : frames) {
    facts += '\n';
    // A thread that stalls may be anywhere in its loop.
    if (finding.divergence.kind == DivergenceKind::kStall) {
      facts += frame.function;
      continue;
    }
    facts += frame.line != 0 ? frame.function + ":" + std::to_string(frame.line)
                             : base_name(frame.module) + "+" + to_hex(frame.offset);
  }
  if (frames.empty() && is_sanitizers(finding, analysis)) {
    // The sanitizer ran on a stack of its own, but its summary ends in the function.
    const std::string_view summary = sanitizer_summary(analysis.sanitizer_text);
    facts += summary.substr(std::min(summary.rfind(" in "), summary.size()));
  } else if (frames.empty() && !analysis.follower.dump) {
    // Code is mapped at page boundaries, so that much of an address never changes.
    facts += to_hex(finding.divergence.site % 4096);
  }
  // One place in the code may write any number of things that differ.
  if (finding.key) facts = to_hex(*finding.key);
  const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(facts.data()), facts.size());
  return to_hex(checksum | uLong{1} << 32).substr(std::string_view("0x1").size());
}

std::string advice_for(const Finding& finding, const Hint& hint) {
  const protocol::Divergence& divergence = finding.divergence;
  if (divergence.after_inexact_preemption)
    return "; a thread that made no calls had to be pre-empted earlier, so this may be mvx's doing";
  if (hint.name == kAddressLeak && hint.is_partial) return "; that is part of an address";
  if (hint.name == kAddressLeak)
    return "; that is an address, so use --layout same if the program may reveal it";
  if (hint.name == kUseAfterFree) return "; that memory has been freed";
  if (hint.name == kForeignPointer) return "; it used a pointer that is valid in one variant only";
  if (hint.name == kUninitialised) return "; that looks like uninitialised memory";
  if (finding.leader_window != finding.follower_window && !divergence.follows_rules &&
      divergence.kind <= DivergenceKind::kData) {
    return "; if the program depends on its addresses, use --layout same";
  }
  return "";
}

std::string message_of(const Finding& finding, const Analysis& analysis, const Backtrace& frames) {
  std::string text = "variant " + std::to_string(finding.variant) +
                     (finding.divergence.kind == DivergenceKind::kFlow ? " broke its policy ("
                      : finding.key                                    ? " differs and goes on ("
                                                                       : " diverged (");
  text.append(kind_of(finding)).append("): ");
  if (crash_in_different_places(finding, analysis))
    return text + describe_crashes(finding, analysis) + advice_for(finding, analysis.hint);
  text += is_sanitizers(finding, analysis) && finding.reason.empty()
              ? escape(sanitizer_summary(analysis.sanitizer_text))
              : describe_difference(finding);
  if (!frames.empty()) text.append(", in ").append(place_of(frames.front()));
  return text + advice_for(finding, analysis.hint);
}

}  // namespace

Side examine(const Descriptor* file, const protocol::Entry& entry, const FileFinder& recorded_file,
             bool is_brief) {
  Side side;
  side.dump = read_dump(file);
  if (!side.dump) return side;
  const protocol::Evidence& evidence = side.dump->evidence;
  side.details = details_from(evidence.own_samples, evidence.own_descriptors);
  side.symbols = std::make_unique<Symbols>(*side.dump, recorded_file, is_brief);
  // A thread that is killed in a call has a fault without an instruction.
  const bool is_at_fault = is_fault(entry) && entry.arguments[1] == evidence.registers[kRip];
  side.backtrace = unwind(*side.dump, *side.symbols, is_at_fault || evidence.is_interrupted);
  return side;
}

bool crash_in_different_places(const Finding& finding, const Analysis& analysis) {
  const int signal = crash_signal(finding.divergence.leader);
  const int followers_signal = crash_signal(finding.divergence.follower);
  const Backtrace leaders = own_frames(analysis.leader.backtrace);
  const Backtrace followers = own_frames(analysis.follower.backtrace);
  if (signal == 0 || followers_signal == 0 || leaders.empty() || followers.empty()) return false;
  const Frame& one = leaders.front();
  const Frame& other = followers.front();
  // Another build has the same place at another offset.
  return one.module == other.module ? one.offset != other.offset : one.function != other.function;
}

std::string describe_crashes(const Finding& finding, const Analysis& analysis) {
  const auto crash = [](const protocol::Entry& entry, const Side& side) {
    return signal_name(crash_signal(entry)) + " in " + place_of(own_frames(side.backtrace).front());
  };
  return "the variants crashed in different places: the leader with " +
         crash(finding.divergence.leader, analysis.leader) + ", the follower with " +
         crash(finding.divergence.follower, analysis.follower);
}

Analysis analyse(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  Analysis analysis;
  Side& leader = analysis.leader = examine(finding.leader_evidence.get(), divergence.leader,
                                           finding.recorded_file, finding.is_brief);
  // Another build has this machine's files.
  Side& follower = analysis.follower =
      examine(finding.follower_evidence.get(), divergence.follower,
              divergence.follows_rules ? FileFinder() : finding.recorded_file, finding.is_brief);
  if (!leader.dump && follower.dump) {
    const protocol::Evidence& evidence = follower.dump->evidence;
    leader.details = details_from(evidence.leader_samples, evidence.leader_descriptors);
  }
  prefer_excerpt(leader.details, divergence, divergence.leader, divergence.leader_bytes);
  prefer_excerpt(follower.details, divergence, divergence.follower, divergence.follower_bytes);
  for (const Side* side : {&follower, &leader}) {
    if (side->dump && analysis.sanitizer_text.empty())
      analysis.sanitizer_text = side->dump->sanitizer_text;
  }
  analysis.hint = hint_for(finding, {leader.dump.get(), leader.symbols.get()},
                           {follower.dump.get(), follower.symbols.get()});
  const Backtrace frames = own_frames(culprit(finding, analysis).backtrace);
  analysis.signature = signature_of(finding, analysis, frames);
  analysis.message = message_of(finding, analysis, frames);
  return analysis;
}

}  // namespace mvx
