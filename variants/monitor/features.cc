// The hooks of each stage, for the code that cannot see which features there are.
#include "variants/monitor/features.h"

namespace variants {

void review_features(Replica& replica) {
  replica.active_features = OptionalFeatures::active_for(replica);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are types.
#define MVX_STAGE(name, Subject) template stage::name run_hooks(stage::name, Subject&)

MVX_STAGE(Admitting, Call);
MVX_STAGE(Translating, Call);
MVX_STAGE(Announcing, Call);
MVX_STAGE(Announced, Call);
MVX_STAGE(Intercepting, Call);
MVX_STAGE(Handling, Call);
MVX_STAGE(Performing, Call);
MVX_STAGE(Calling, Call);
MVX_STAGE(EnteringKernel, Call);
MVX_STAGE(Performed, Call);
MVX_STAGE(Concluded, Call);
MVX_STAGE(Handled, Call);
MVX_STAGE(Completed, Call);
MVX_STAGE(Returning, Call);
MVX_STAGE(RecordEnding, Call);
MVX_STAGE(RecordEnded, Call);
MVX_STAGE(AnnouncingEvent, Call);
MVX_STAGE(EndingWithoutRecord, Call);
MVX_STAGE(OfferingTurn, Call);
MVX_STAGE(BytesDiffer, Call);
MVX_STAGE(DataDiffers, Call);
MVX_STAGE(PlacingMemory, Call);
MVX_STAGE(ProgramStarting, Call);
MVX_STAGE(ProgramLoaded, Call);

MVX_STAGE(Diverged, const Call);
MVX_STAGE(Describing, const Call);
MVX_STAGE(Reporting, const Call);

MVX_STAGE(MonitorStarted, Replica);
MVX_STAGE(Passing, Replica);
MVX_STAGE(Waiting, Replica);
MVX_STAGE(Preempted, Replica);
MVX_STAGE(Repeating, Replica);
MVX_STAGE(TakingSignal, Replica);
MVX_STAGE(SignalAccepted, Replica);
MVX_STAGE(LeftHandler, Replica);
MVX_STAGE(CounterRead, Replica);
MVX_STAGE(Inheriting, Replica);
MVX_STAGE(Forked, Replica);
MVX_STAGE(ChildStarted, Replica);
MVX_STAGE(OpeningProgram, Replica);
MVX_STAGE(ProgramOpened, Replica);
MVX_STAGE(CrossingExec, Replica);
MVX_STAGE(ExecFailed, Replica);
MVX_STAGE(Exiting, Replica);
MVX_STAGE(Exited, Replica);
MVX_STAGE(Dying, Replica);
MVX_STAGE(Reported, Replica);
MVX_STAGE(IdentifyingModule, Replica);
MVX_STAGE(ModuleGone, Replica);
MVX_STAGE(ModuleMapped, Replica);
MVX_STAGE(PatchingCode, Replica);
MVX_STAGE(Advised, Replica);
MVX_STAGE(EnteringDetour, Replica);
MVX_STAGE(LeavingDetour, Replica);

}  // namespace variants
