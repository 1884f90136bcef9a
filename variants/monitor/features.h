// The features of the monitor, in the order in which their hooks run at each stage.
//
// A feature is a struct of hooks (engine/stages.h). If it is off in a plain run and has hooks at
// frequent stages, it also has `static bool sees_every_call()`, which says whether this run needs
// them.
#pragma once

#include <concepts>
#include <type_traits>

#include "variants/crossbuild/hooks.h"
#include "variants/descriptors/hooks.h"
#include "variants/engine/stages.h"
#include "variants/failover/hooks.h"
#include "variants/instructions/instructions.h"
#include "variants/lockstep/agreement.h"
#include "variants/memory/hooks.h"
#include "variants/plugins/functions.h"
#include "variants/plugins/plugins.h"
#include "variants/proc/proc_files.h"
#include "variants/quirks/hooks.h"
#include "variants/recording/old_behaviours.h"
#include "variants/recording/transcript.h"
#include "variants/report/debugger.h"
#include "variants/report/hooks.h"
#include "variants/sandbox/hooks.h"
#include "variants/sandbox/privileges.h"
#include "variants/scheduling/hooks.h"
#include "variants/tools/flow.h"
#include "variants/tools/injection.h"
#include "variants/tools/tracing.h"

namespace variants {

template <typename Feature, typename Stage, typename Subject>
concept HasHook = requires(Stage& stage, Subject& subject) { Feature::on(stage, subject); };

template <typename Feature, typename Stage, typename Subject>
void run_hook(Stage& stage, Subject& subject) {
  if constexpr (requires { stage.is_done; }) {
    if (unlikely(stage.is_done)) return;
  } else if constexpr (requires { stage.result; }) {
    if (unlikely(stage.result.has_value())) return;
  }
  if constexpr (HasHook<Feature, Stage, Subject>) Feature::on(stage, subject);
}

template <typename Feature>
bool sees_every_call() {
  if constexpr (requires { Feature::sees_every_call(); }) return Feature::sees_every_call();
  return false;
}

inline Replica& replica_of(Replica& replica) { return replica; }
inline Replica& replica_of(Call& call) { return call.replica; }

template <typename... Features>
struct Hooks {
  template <typename Stage, typename Subject>
  static constexpr bool kHasAny = (HasHook<Features, Stage, Subject> || ...);

  template <typename Stage, typename Subject>
  static Stage run(Stage stage, Subject& subject) {
    (run_hook<Features>(stage, subject), ...);
    return stage;
  }

  template <typename Stage, typename Subject>
  [[gnu::noinline, gnu::flatten]] static Stage run_out_of_line(Stage stage, Subject& subject) {
    return run(stage, subject);
  }

  static bool see_every_call() { return (sees_every_call<Features>() || ...); }
};

// Each run has these. Their hooks are templates, and become part of the fast path.
using CoreFeatures = Hooks<MemoryHooks, QuirkHooks, PreemptionHooks, ProcHooks, DescriptorHooks,
                           PrivilegeHooks, LockstepHooks, HistoryHooks, InstructionHooks>;

// The fast path calls these in one function for each stage, and only if the thread needs any.
using OptionalFeatures =
    Hooks<DebuggerHooks, CrossBuildHooks, SandboxHooks, FailoverHooks, RelaxedOrderHooks,
          TracingHooks, FlowHooks, PluginHooks, PluginFunctionHooks, InjectionHooks,
          TracedResultHooks, TranscriptHooks, OldBehaviourHooks, ReportHooks>;

template <typename Stage, typename Subject>
Stage run_hooks(Stage stage, Subject& subject) {
  using Plain = std::conditional_t<AnyCall<Subject> && !std::is_const_v<Subject>, Call, Subject>;
  static_assert(CoreFeatures::kHasAny<Stage, Subject> || OptionalFeatures::kHasAny<Stage, Plain>);
  const Stage after_core = CoreFeatures::run(stage, subject);
  if constexpr (!OptionalFeatures::kHasAny<Stage, Plain>) {
    return after_core;
  } else if constexpr (std::derived_from<Stage, stage::Frequent>) {
    return unlikely(replica_of(subject).has_optional_hooks)
               ? OptionalFeatures::run_out_of_line<Stage, Plain>(after_core, subject)
               : after_core;
  } else {
    return OptionalFeatures::run(after_core, subject);
  }
}

}  // namespace variants
