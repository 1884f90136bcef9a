#include "mvx/extract/call_order.h"

#include <sys/syscall.h>

#include <algorithm>
#include <deque>
#include <utility>

namespace mvx::extract {
namespace {

using Kind = Node::Kind;
using protocol::CallSet;

// No call has this number, and nothing comes before the state that has it.
constexpr std::uint32_t kEscape = protocol::kProgramStart;

// Of all ways from a node to the return of its activation.
struct Summary {
  bool operator==(const Summary&) const = default;

  void merge(const Summary& other) {
    first |= other.first;
    last |= other.last;
    returns |= other.returns;
    returns_without_call |= other.returns_without_call;
  }

  // This, and then `rest`.
  Summary then(const Summary& rest) const {
    return {returns_without_call ? first | rest.first : first,
            !returns                    ? CallSet()
            : rest.returns_without_call ? last | rest.last
                                        : rest.last,
            returns && rest.returns, returns_without_call && rest.returns_without_call};
  }

  CallSet first;  // Also on ways that never return.
  CallSet last;
  bool returns = false;
  bool returns_without_call = false;
};

Summary of_calls(const CallSet& calls) {
  CallSet returning = calls;
  // After the last of these, the state is the one that the signal has interrupted.
  for (const int call : {SYS_exit, SYS_exit_group, SYS_rt_sigreturn}) returning.reset(call);
  return {calls, returning, returning.any(), false};
}

// What comes before a resumption, seen from its own activation.
Summary of_arrival() { return {{}, CallSet().set(kEscape), true, false}; }

class Solver {
 public:
  Solver(const Graph& graph, const Reach& reach, const Predecessors& predecessors,
         const std::map<NodeId, Numbers>& numbers)
      : graph_(graph),
        reach_(reach),
        predecessors_(predecessors),
        numbers_(numbers),
        places_(graph.nodes.size()) {
    // A plain instruction shares the summary of the one after it.
    summaries_.emplace_back();
    for (NodeId id = graph.nodes.size(); id-- > kReturning;) {
      const Node& node = graph.nodes[id];
      if (!reach.can_run[id]) continue;
      if (is_transparent(id) && places_[node.next] != 0) {
        places_[id] = places_[node.next];
      } else {
        places_[id] = summaries_.size();
        summaries_.emplace_back();
      }
    }
  }

  Transitions run() {
    solve();
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      const Node& node = graph_.nodes[id];
      if (!reach_.can_run[id]) continue;
      if (node.kind == Kind::kCall || node.kind == Kind::kSystemCall)
        allow(own_part(id).last, of(node.next).first);
      transitions_[kEscape] |= of(node.resumption).first;
    }
    add_unseen_callers();
    const CallSet after_escape = transitions_[kEscape];
    const Image& first = graph_.program.images[graph_.program.first_to_run];
    transitions_[protocol::kProgramStart] =
        of(graph_.node_at(Graph::address_in(graph_.program.first_to_run, first.entry))).first;
    for (CallSet& calls : transitions_) {
      if (calls[kEscape]) (calls |= after_escape).reset(kEscape);
    }
    return transitions_;
  }

 private:
  bool is_transparent(NodeId id) const {
    const Node& node = graph_.nodes[id];
    return node.kind == Kind::kPlain && node.resumption == kNowhere && node.next == id + 1;
  }

  const Summary& of(NodeId id) const { return summaries_[places_[id]]; }

  Summary own_part(NodeId id) const {
    const Node& node = graph_.nodes[id];
    return node.kind == Kind::kCall ? of(node.target) : of_calls(numbers_.at(id).calls);
  }

  Summary work_out(NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (id == kEscaping) return {CallSet().set(kEscape), {}};
    if (node.kind == Kind::kReturn) return {{}, {}, true, true};
    Summary summary;
    if (node.kind == Kind::kCall || node.kind == Kind::kSystemCall) {
      summary = own_part(id).then(of(node.next));
    } else {
      graph_.for_each_successor(node, [&](NodeId next) { summary.merge(of(next)); });
    }
    if (node.resumption != kNowhere) summary.merge(of_arrival().then(of(node.resumption)));
    return summary;
  }

  void solve() {
    std::deque<NodeId> work;
    std::vector<bool> is_queued(graph_.nodes.size());
    const auto queue = [&](NodeId id) {
      if (!is_queued[id] && id != kAnyFunction) work.push_back(id);
      is_queued[id] = true;
    };
    for (NodeId id = graph_.nodes.size(); id-- > kReturning;) {
      if (reach_.can_run[id] && !is_transparent(id)) queue(id);
    }
    // kAnyFunction has thousands of edges on either side, so it waits until all else has settled.
    while (!work.empty() || is_queued[kAnyFunction]) {
      const NodeId id = work.empty() ? kAnyFunction : work.front();
      if (!work.empty()) work.pop_front();
      is_queued[id] = false;
      const Summary summary = work_out(id);
      if (std::exchange(summaries_[places_[id]], summary) == summary) continue;
      for (NodeId same = id;
           same == id || (same >= kFirstInstruction && places_[same] == places_[id]); --same) {
        for (const NodeId before : predecessors_.of(same)) {
          if (!is_transparent(before)) queue(before);
        }
      }
    }
  }

  void allow(const CallSet& states, const CallSet& calls) {
    for (std::size_t state = states._Find_first(); state < states.size();
         state = states._Find_next(state))
      transitions_[state] |= calls;
  }

  // The kernel calls signal handlers. Generated code and the C library's converters may call any
  // function that they are given, in any order.
  void add_unseen_callers() {
    const Summary& any = of(kAnyFunction);
    CallSet states = any.last;
    const bool has_handlers = std::ranges::any_of(
        numbers_, [](const auto& site) { return site.second.calls[SYS_rt_sigreturn]; });
    allow(states.set(protocol::kHandlerStart, has_handlers), any.first);
  }

  const Graph& graph_;
  const Reach& reach_;
  const Predecessors& predecessors_;
  const std::map<NodeId, Numbers>& numbers_;
  std::vector<std::uint32_t> places_;  // In `summaries_`, whose first stays empty.
  std::vector<Summary> summaries_;
  Transitions transitions_{};
};

}  // namespace

Transitions find_call_order(const Graph& graph, const Reach& reach,
                            const Predecessors& predecessors,
                            const std::map<NodeId, Numbers>& numbers) {
  return Solver(graph, reach, predecessors, numbers).run();
}

}  // namespace mvx::extract
