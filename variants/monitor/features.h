// The features of the monitor, in the order in which their hooks run at each stage.
//
// A feature is a struct of hooks (engine/stages.h). A hook that is a template on the type of the
// call becomes part of the fast path, and folds away for rows that it does not concern. Any other
// is called out of line.
#pragma once

#include <bit>
#include <concepts>
#include <memory>
#include <tuple>
#include <type_traits>

#include "variants/calls/serving.h"
#include "variants/crossbuild/hooks.h"
#include "variants/crossbuild/plaintext.h"
#include "variants/crossbuild/whole_writes.h"
#include "variants/descriptors/hooks.h"
#include "variants/engine/stages.h"
#include "variants/failover/hooks.h"
#include "variants/instructions/instructions.h"
#include "variants/instructions/trapped_accesses.h"
#include "variants/isolation/calls.h"
#include "variants/lockstep/agreement.h"
#include "variants/memory/hooks.h"
#include "variants/plugins/functions.h"
#include "variants/plugins/plugins.h"
#include "variants/proc/own_memory.h"
#include "variants/proc/proc_files.h"
#include "variants/quirks/hooks.h"
#include "variants/recording/old_behaviours.h"
#include "variants/recording/takeover.h"
#include "variants/recording/transcript.h"
#include "variants/report/debugger.h"
#include "variants/report/hooks.h"
#include "variants/sandbox/hooks.h"
#include "variants/sandbox/privileges.h"
#include "variants/scheduling/hooks.h"
#include "variants/seeding/hooks.h"
#include "variants/sharing/detaching.h"
#include "variants/tools/flow.h"
#include "variants/tools/injection.h"
#include "variants/tools/tracing.h"
#include "variants/triage/crashes.h"
#include "variants/triage/heap_fill.h"
#include "variants/triage/inspection.h"
#include "variants/triage/watchpoint.h"

namespace variants {

template <typename Feature, typename Stage, typename Subject>
concept HasHook = requires(Stage& stage, Subject& subject) { Feature::on(stage, subject); };

// Only a template can take a call of a type that it has never heard of without converting it.
struct UnknownCall : Call {};
template <typename Feature, typename Stage>
concept HasInlineHook = requires { static_cast<void (*)(Stage&, UnknownCall&)>(Feature::on); };

template <typename Feature, typename Stage, typename Subject>
[[gnu::noinline]] void call_hook(Stage& stage, Subject& subject) {
  Feature::on(stage, subject);
}

// The type by which a hook that is no template knows its subject.
template <typename Subject>
using Plain = std::conditional_t<AnyCall<Subject> && !std::is_const_v<Subject>, Call, Subject>;

template <typename... Features>
struct Hooks {
  // A bit for each feature for which the argument holds.
  static constexpr std::uint32_t bits(auto... holds) {
    std::uint32_t all = 0;
    unsigned index = 0;
    ((all |= std::uint32_t{holds} << index++), ...);
    return all;
  }

  template <typename Stage, typename Subject>
  static constexpr std::uint32_t kAt = bits(HasHook<Features, Stage, Subject>...);

  static std::uint32_t active_for(const Replica& replica) {
    return bits(Features::sees_every_call(replica)...);
  }

  // Runs the hooks of the features whose bits are in both `kLeft` and `active`.
  template <std::uint32_t kLeft, typename Stage, typename Subject>
  static void run(Stage& stage, Subject& subject, std::uint32_t active = kLeft) {
    if constexpr (kLeft != 0) {
      constexpr int kIndex = std::countr_zero(kLeft);
      using Feature = std::tuple_element_t<kIndex, std::tuple<Features...>>;
      if constexpr (requires { stage.is_done; }) {
        if (unlikely(stage.is_done)) return;
      }
      if ((active >> kIndex & 1) == 0) {
        // The feature is off.
      } else if constexpr (HasInlineHook<Feature, Stage>) {
        Feature::on(stage, subject);
      } else {
        // It gets a copy, so that the stage itself can stay in registers.
        Stage copy = stage;
        call_hook<Feature, Stage, Plain<Subject>>(copy, subject);
        std::construct_at(&stage, copy);
      }
      run<kLeft&(kLeft - 1)>(stage, subject, active);
    }
  }
};

// Each run has these.
using CoreFeatures =
    Hooks<SearchHooks, TrappedAccessHooks, SharingHooks, MemoryHooks, QuirkHooks, PreemptionHooks,
          ProcHooks, OwnMemoryHooks, DescriptorHooks, PrivilegeHooks, LockstepHooks, HistoryHooks,
          InstructionHooks, ServingHooks, SeedingHooks>;

// Each of these has `static bool sees_every_call(const Replica&)`.
using OptionalFeatures =
    Hooks<IsolationHooks, WatchpointHooks, InspectionHooks, HeapFillHooks, CrashHooks,
          DebuggerHooks, PlaintextHooks, CrossBuildHooks, WholeWriteHooks, SandboxHooks,
          IsolatedKernelHooks, FailoverHooks, RelaxedOrderHooks, TracingHooks, FlowHooks,
          PluginHooks, PluginFunctionHooks, InjectionHooks, TracedResultHooks, TranscriptHooks,
          OldBehaviourHooks, RecordedTakeoverHooks, ReportHooks>;

inline std::uint32_t active_features(const Replica& replica) { return replica.active_features; }
inline std::uint32_t active_features(const Call& call) { return call.replica.active_features; }

template <typename Stage, typename Subject>
Stage run_hooks(Stage stage, Subject& subject) {
  constexpr std::uint32_t kCore = CoreFeatures::kAt<Stage, Plain<Subject>>;
  constexpr std::uint32_t kOptional = OptionalFeatures::kAt<Stage, Plain<Subject>>;
  static_assert(kCore != 0 || kOptional != 0, "no feature has a hook at this stage");
  constexpr bool kIsFrequent = std::derived_from<Stage, stage::Frequent>;
  CoreFeatures::run<kCore>(stage, subject);
  const std::uint32_t active = kIsFrequent ? active_features(subject) & kOptional : kOptional;
  if (unlikely(active != 0)) OptionalFeatures::run<kOptional>(stage, subject, active);
  return stage;
}

}  // namespace variants
