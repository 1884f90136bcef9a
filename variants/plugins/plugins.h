// Calling plugins. Only the leader does, so their effects happen once.
#pragma once

#include "variants/engine/stages.h"
#include "variants/plugins/host/host.h"

namespace variants {

// Null unless this thread is to call plugins. Loads them if its variant has just come to lead.
const plugins::Entries* plugins_of(Replica& replica);

struct PluginHooks {
  static bool sees_every_call(const Replica&) { return settings().tools.has_plugins; }

  static void on(stage::ProgramStarting& at, Call& call);
  static void on(stage::Inheriting& at, Replica& parent);
  static void on(stage::ChildStarted& at, Replica& replica);
  static void on(stage::Exiting& at, Replica& replica);

  // Plugins may change Call::real, or give the call an answer.
  static void on(stage::Admitting&, Call& call);
  // They see its result once: from the kernel, when they can change it, or else at the end.
  static void on(stage::Performed& at, Call& call);
  static void on(stage::Returning& at, Call& call);
  static void on(stage::CounterRead& at, Replica& replica);
};

// The kernel's, which the guest needs. A program that comes from a snapshot has no ProgramStarting.
void keep_auxiliary_vector(std::span<const Elf64_auxv_t> auxiliary);

}  // namespace variants
