// The functions that plugins detour. Copies of the leader's build detour them too, and take over
// what the plugins have decided, so that the variants stay in step.
#pragma once

#include "variants/engine/stages.h"
#include "variants/memory/stages.h"
#include "variants/report/modules.h"

namespace variants {

struct PluginFunctionHooks {
  static bool sees_every_call(const Replica&) { return false; }

  // The leader looks for the wanted functions in the file, and then all variants detour them.
  static void on(stage::IdentifyingModule& at, Replica& replica);
  static void on(stage::ModuleMapped& at, Replica& replica);
  static void on(stage::Inheriting& at, Replica& parent);
};

// These return false if the event is about one of mvx's own detours.
bool enter_plugin_function(Replica& replica);
bool return_from_plugin_function(Replica& replica);

// For a snapshot.
void carry_plugin_functions(Carrier& carrier);
void carry_open_functions(Carrier& carrier, const Replica& replica);

}  // namespace variants
