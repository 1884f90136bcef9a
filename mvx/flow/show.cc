// `mvx flow show`.
#include <fmt/format.h>

#include <algorithm>

#include "mvx/base/descriptor.h"
#include "mvx/base/error.h"
#include "mvx/base/text.h"
#include "mvx/flow/policy.h"

namespace mvx::flow {
namespace {

using Counts = std::map<std::string, std::size_t>;

// A call that nothing follows, such as exit_group, is a state too.
struct Shape {
  explicit Shape(const Executable& executable) {
    for (const auto& [state, call] : executable.transitions) {
      ++transitions_by_state[state_name(state)];
      add_call(call);
    }
    for (const Site& site : executable.sites) ++add_call(site.call);
  }

  std::size_t& add_call(std::uint32_t call) {
    transitions_by_state.try_emplace(state_name(call));
    return sites_by_call[state_name(call)];
  }

  Counts transitions_by_state;
  Counts sites_by_call;
};

std::string spread(const Counts& counts, std::size_t total) {
  if (counts.empty()) return "none";
  const auto most = std::ranges::max_element(counts, {}, &Counts::value_type::second);
  return fmt::format("mean {:.2f}, max {} ({})", static_cast<double>(total) / counts.size(),
                     most->second, most->first);
}

// In quotes only if it has a character that needs an escape.
std::string path_of(const Policy& policy, const BuildId& build) {
  const std::string& path = policy.paths.at(build);
  const std::string quoted = quote(path);
  return !path.empty() && quoted.size() == path.size() + 2 ? path : quoted;
}

std::string describe_widenings(const Executable& executable) {
  std::map<std::string, std::vector<std::string>> places;
  for (const auto& [place, cause] : executable.widenings)
    places[printable(cause)].push_back(printable(place));
  std::string text = places.empty() ? "" : "\n  widened where the analysis could not be sure\n";
  for (const auto& [cause, all] : places)
    text += fmt::format("    {}:\n      {}\n", cause, fmt::join(all, "\n      "));
  return text;
}

std::string describe(const Executable& executable) {
  const Shape shape(executable);
  const std::size_t states = shape.transitions_by_state.size();
  const std::size_t calls = shape.sites_by_call.size();
  const std::size_t transitions = executable.transitions.size();
  std::string text;
  const auto row = [&](std::string_view name, const auto& value) {
    text += fmt::format("  {:<23}{}\n", name, value);
  };
  row("states", states);
  row("calls", calls);
  row("transitions", transitions);
  row("transitions per state", spread(shape.transitions_by_state, transitions));
  row("sites", executable.sites.size());
  row("sites per call", spread(shape.sites_by_call, executable.sites.size()));
  if (transitions == 0) return text;
  const double allowed = states * calls;
  row("plain allow-list",
      fmt::format("{} transitions ({} states x {} calls)", states * calls, states, calls));
  row("tighter by", fmt::format("{:.1f}x ({:.1f}% fewer transitions)", allowed / transitions,
                                100 * (1 - transitions / allowed)));
  text += describe_widenings(executable);
  text += fmt::format("\n  {:<24}{:>12}{:>7}\n", "state", "transitions", "sites");
  for (const auto& [state, count] : shape.transitions_by_state) {
    const auto sites = shape.sites_by_call.find(state);
    text += fmt::format("  {:<24}{:>12}{:>7}\n", state, count,
                        sites == shape.sites_by_call.end() ? "-" : std::to_string(sites->second));
  }
  return text;
}

std::string as_text(const Policy& policy) {
  if (policy.executables.empty()) return "The policy has no executables.\n";
  std::string text;
  for (const auto& [build, executable] : policy.executables) {
    if (!text.empty()) text += "\n";
    text += fmt::format("{} (build {})\n{}", path_of(policy, build), build, describe(executable));
  }
  return text;
}

// Graphviz expands both backslash escapes and HTML entities in a label.
std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
    if (letter == '&') escaped += "amp;";
  }
  return escaped;
}

std::string as_graph(const Policy& policy) {
  std::string text = "digraph flow {\n";
  std::size_t index = 0;
  for (const auto& [build, executable] : policy.executables) {
    text += fmt::format("  subgraph cluster_{} {{\n    label=\"{}\\n{}\";\n", ++index,
                        dot_escaped(path_of(policy, build)), build);
    const Shape shape(executable);
    for (const auto& [state, count] : shape.transitions_by_state) {
      text += fmt::format("    e{0}_{1} [label=\"{1}\"{2}];\n", index, state,
                          shape.sites_by_call.contains(state) ? "" : ", shape=box");
    }
    for (const auto& [state, call] : executable.transitions)
      text +=
          fmt::format("    e{0}_{1} -> e{0}_{2};\n", index, state_name(state), state_name(call));
    text += "  }\n";
  }
  return text + "}\n";
}

}  // namespace

int show_policy(const std::filesystem::path& path, bool as_dot) {
  const Policy policy = read_policy(path);
  if (!write_fully(STDOUT_FILENO, as_dot ? as_graph(policy) : as_text(policy)))
    throw_errno("cannot write the output");
  return 0;
}

}  // namespace mvx::flow
