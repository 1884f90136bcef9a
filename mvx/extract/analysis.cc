#include "mvx/extract/analysis.h"

#include <algorithm>

#include "mvx/base/text.h"
#include "mvx/extract/call_order.h"

namespace mvx::extract {
namespace {

std::string place_of(const Graph& graph, NodeId node) {
  const Address address = graph.nodes[node].address;
  const Image& image = graph.image_at(address);
  return base_name(image.path) + "+" + to_hex(image.offset_of(address % kImageSpan).value_or(0));
}

// A runtime that schedules its own threads resumes them after any call, and its code has no tables.
std::optional<NodeId> find_own_scheduler(const Graph& graph, const Jumps& jumps,
                                         const Reach& reach) {
  for (const NodeId jump : jumps.stack_switches) {
    if (!reach.can_run[jump]) continue;
    const Address address = graph.nodes[jump].address;
    // A dynamic linker leaves for the program's entry point in that way.
    const std::size_t image = Graph::image_of(address);
    if (!graph.function_at(address) && (image == 0 || image != graph.program.first_to_run))
      return jump;
  }
  return std::nullopt;
}

bool makes_calls(const Graph& graph, NodeId node) {
  const auto [first, end] = graph.neighbourhood(node);
  return std::ranges::any_of(
      std::span(graph.nodes).subspan(first, end - first), [](const Node& other) {
        return other.kind == Node::Kind::kCall || other.kind == Node::Kind::kSystemCall;
      });
}

}  // namespace

flow::Policy derive_policy(const Program& program) {
  Graph graph(program);
  const Image& main = program.images.front();
  if (graph.node_at(Graph::address_in(0, main.entry)) == kNowhere)
    throw Error("cannot analyse {}: it has no entry point; name a library with --dlopen",
                quote(main.path));
  const Jumps jumps = add_hidden_edges(graph);
  const Reach reach = find_reach(graph, jumps);
  const Predecessors predecessors(graph, [&](NodeId node) { return reach.can_run[node]; });
  const std::map<NodeId, Numbers> numbers = find_call_numbers(graph, reach, predecessors);
  Transitions transitions = find_call_order(graph, reach, predecessors, numbers);

  flow::Policy policy;
  policy.paths[main.build] = main.path;
  flow::Executable& executable = policy.executables[main.build];
  const auto widen = [&](NodeId node, const char* cause) {
    executable.widenings.insert({place_of(graph, node), cause});
  };
  protocol::CallSet all_calls;
  for (const auto& [site, found] : numbers) {
    const Address address = graph.nodes[site].address;
    const Image& image = graph.image_at(address);
    for (std::uint32_t call = 0; call <= protocol::kOtherCall; ++call) {
      if (!found.calls[call]) continue;
      executable.sites.insert(
          {call, image.build, image.offset_of(address % kImageSpan).value_or(0)});
      policy.paths[image.build] = image.path;
    }
    all_calls |= found.calls;
    if (found.is_unknown)
      widen(site, "the number of this call is not a constant, so it may be any");
    if (found.is_guessed && !found.is_unknown)
      widen(site,
            "this call's number comes through a function pointer, so it may be any constant that "
            "is passed so");
  }
  if (const std::optional<NodeId> jump = find_own_scheduler(graph, jumps, reach)) {
    widen(*jump,
          "code without unwinding tables switches stacks here, so the calls may come in any order");
    for (std::uint32_t state = 0; state < protocol::kCallCount; ++state) {
      if (all_calls[state] || state == protocol::kHandlerStart) transitions[state] = all_calls;
    }
  }
  for (const NodeId jump : jumps.unresolved) {
    if (reach.can_run[jump] && makes_calls(graph, jump))
      widen(jump, "this jump's table was not found, so it may go anywhere in its function");
  }
  for (const NodeId call : reach.open_lookups)
    widen(call, "dlsym gets a name that is not a constant, so it may be any string of this file");
  for (const NodeId call : reach.openings)
    widen(call, "dlopen is called, and only the libraries named with --dlopen are covered");
  executable.widenings.insert(
      {base_name(main.path),
       fmt::format("each indirect call may go to any of the {} functions whose address is taken",
                   reach.takers.size())});

  for (std::uint32_t state = 0; state < protocol::kCallCount; ++state) {
    for (std::uint32_t call = 0; call <= protocol::kOtherCall; ++call) {
      if (transitions[state][call]) executable.transitions.emplace(state, call);
    }
  }
  return policy;
}

}  // namespace mvx::extract
