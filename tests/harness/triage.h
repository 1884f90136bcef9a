// Making a corpus in a Scratch, and running `mvx triage` on it.
#pragma once

#include "tests/harness/mvx_run.h"

namespace mvx::test {

struct TriageResult {
  // The finding that has this file of the corpus. Throws if there is none.
  const Json& FindingOf(const std::string& name) const;

  Outcome outcome;
  Json list;  // triage.json, or null.
};

std::ostream& operator<<(std::ostream& out, const TriageResult& result);

// Makes the file corpus/NAME.
void AddInput(const Scratch& scratch, const std::string& name, std::string_view bytes);

// The command that triages `corpus` into `out`.
Words TriageCommand(const Words& options, const Words& program);
Json ReadTriageList(const Scratch& scratch);
TriageResult Triage(const Scratch& scratch, const Words& options, const Words& program,
                    std::chrono::seconds time_limit = kTimeLimit);

Json ReportOf(const Scratch& scratch, const Json& finding);

// The number in this variable, by which `./dev test-triage` makes a test larger, or else `usual`.
int InputCount(const char* variable, int usual);

}  // namespace mvx::test
