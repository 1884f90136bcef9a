#include "tests/harness/triage.h"

#include <algorithm>
#include <cstdlib>

#include "tests/harness/files.h"

namespace mvx::test {

namespace fs = std::filesystem;

const Json& TriageResult::FindingOf(const std::string& name) const {
  for (const Json& finding : list.at("findings")) {
    const Json& inputs = finding.at("inputs");
    if (std::find(inputs.begin(), inputs.end(), "corpus/" + name) != inputs.end()) return finding;
  }
  throw std::runtime_error("no finding has the input " + name);
}

std::ostream& operator<<(std::ostream& out, const TriageResult& result) {
  return out << result.outcome << "\n" << result.list.dump().substr(0, 8000);
}

void AddInput(const Scratch& scratch, const std::string& name, std::string_view bytes) {
  const fs::path path = fs::path("corpus") / name;
  if (!fs::exists(scratch.work() / path.parent_path()))
    scratch.Output({"mkdir", "-p", path.parent_path()});
  scratch.Write(path.native(), bytes);
}

Words TriageCommand(const Words& options, const Words& program) {
  return Concat({{Mvx(), "triage", "corpus", "-o", "out"}, options, {"--"}, program});
}

Json ReadTriageList(const Scratch& scratch) {
  const fs::path path = scratch.work() / "out/triage.json";
  return fs::exists(path) ? Json::parse(ReadFile(path)) : Json();
}

TriageResult Triage(const Scratch& scratch, const Words& options, const Words& program,
                    std::chrono::seconds time_limit) {
  Process process = scratch.Start(TriageCommand(options, program), time_limit);
  process.CloseInput();
  Outcome outcome = process.Wait();
  return {std::move(outcome), ReadTriageList(scratch)};
}

Json ReportOf(const Scratch& scratch, const Json& finding) {
  return Json::parse(ReadFile(scratch.work() / "out" / finding.at("report").get<std::string>()));
}

int InputCount(const char* variable, int usual) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoi(value) : usual;
}

}  // namespace mvx::test
