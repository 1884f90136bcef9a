// A graph's edges the other way round.
#pragma once

#include <numeric>

#include "mvx/extract/graph.h"

namespace mvx::extract {

// It has the edges into a callee and into a resumption too.
class Predecessors {
 public:
  // Only the edges that leave nodes for which `counts` holds.
  Predecessors(const Graph& graph, auto counts) : starts_(graph.nodes.size() + 2) {
    const auto for_each_edge = [&](auto visit) {
      for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        if (!counts(id)) continue;
        graph.for_each_successor(node, [&](NodeId to) { visit(id, to); });
        if (node.kind == Node::Kind::kCall) visit(id, node.target);
        if (node.resumption != kNowhere) visit(id, node.resumption);
      }
    };
    for_each_edge([&](NodeId /*from*/, NodeId to) { ++starts_[to + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    all_.resize(starts_.back());
    for_each_edge([&](NodeId from, NodeId to) { all_[starts_[to + 1]++] = from; });
  }

  std::span<const NodeId> of(NodeId node) const {
    return std::span(all_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<NodeId> all_;
};

}  // namespace mvx::extract
