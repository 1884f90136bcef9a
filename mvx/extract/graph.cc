#include "mvx/extract/graph.h"

#include <algorithm>

#include "mvx/base/error.h"
#include "mvx/extract/sweep.h"

namespace mvx::extract {
namespace {

using Kind = Node::Kind;

}  // namespace

Graph::Graph(const Program& all) : program(all), nodes(kFirstInstruction) {
  nodes[kReturning].kind = Kind::kReturn;
  nodes[kNewContext] = {.target = kAnyFunction, .kind = Kind::kCall};
  set_choices(kAnyFunction, {kReturning});
  std::vector<Address> branch_targets(kFirstInstruction);
  for (std::size_t image = 0; image < program.images.size(); ++image) {
    for (const auto& [node, target] : sweep(program.images[image], address_in(image, 0))) {
      nodes.push_back(node);
      branch_targets.push_back(target);
    }
    if (nodes.size() > kMostInstructions) throw Error("the program has too much code");
    for (const Export& symbol : program.images[image].exports)
      definitions_.emplace(symbol.name,
                           std::pair(address_in(image, symbol.address), symbol.is_resolver));
  }
  end_of_instructions = nodes.size();
  link(branch_targets);
}

void Graph::link(const std::vector<Address>& branch_targets) {
  for (NodeId id = kFirstInstruction; id < end_of_instructions; ++id) {
    const Node node = nodes[id];
    const Address end = node.address + node.length;
    const bool is_direct = branch_targets[id] != 0;
    const NodeId target = is_direct                             ? node_at(branch_targets[id])
                          : node.use == Node::Use::kGoesThrough ? node_for_slot(node.named)
                                                                : kAnyFunction;
    if (node.kind == Kind::kChoice && target == kAnyFunction) {
      set_choices(id, {kAnyFunction});
    } else if (node.kind == Kind::kChoice) {
      nodes[id].kind = Kind::kPlain;
      nodes[id].next = target;
    } else if (node.kind != Kind::kReturn && node.kind != Kind::kStop) {
      nodes[id].next =
          id + 1 < end_of_instructions && nodes[id + 1].address == end ? id + 1 : node_at(end);
      if (node.kind == Kind::kCall || node.kind == Kind::kBranch) nodes[id].target = target;
    }
    if (node.kind == Kind::kCall && is_direct) call_targets_.push_back(target);
  }
  std::ranges::sort(call_targets_);
}

// A word that is no part of the global offset table may be changed by the program.
NodeId Graph::node_for_slot(Address slot) {
  const Pointer* pointer = pointer_at(slot);
  if (pointer == nullptr || !(pointer->is_in_table || pointer->is_resolver)) return kAnyFunction;
  const auto [known, is_new] = slots_.try_emplace(slot, nodes.size());
  if (!is_new) return known->second;
  std::vector<NodeId> targets;
  // A resolver may also choose a function of the vDSO, and a weak symbol may have no definition.
  bool may_be_unknown = pointer->is_resolver || !definitions_.contains(pointer->symbol);
  for (auto [row, end] = definitions_.equal_range(pointer->symbol); row != end; ++row)
    may_be_unknown |= row->second.second;
  if (may_be_unknown) targets.push_back(kReturning);
  for (const Address target : targets_of(*pointer, image_of(slot)))
    targets.push_back(node_at(target));
  nodes.push_back({.address = slot});
  set_choices(known->second, std::move(targets));
  return known->second;
}

void Graph::set_choices(NodeId node, std::vector<NodeId> targets) {
  std::ranges::sort(targets);
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
  std::erase(targets, kNowhere);
  nodes[node].kind = Kind::kChoice;
  nodes[node].target = choices_.size();
  choices_.push_back(std::move(targets));
}

NodeId Graph::node_at(Address address) const {
  const std::span instructions =
      std::span(nodes).first(end_of_instructions).subspan(kFirstInstruction);
  const auto found = std::ranges::lower_bound(instructions, address, {}, &Node::address);
  return found != instructions.end() && found->address == address ? &*found - nodes.data()
                                                                  : kNowhere;
}

Instruction Graph::decode(NodeId node) const {
  Instruction instruction;
  if (node >= kFirstInstruction && node < end_of_instructions)
    instruction.decoded = decoder_.decode(bytes_at(nodes[node].address), instruction.operands)
                              .value_or(ZydisDecodedInstruction{});
  return instruction;
}

std::optional<Range> Graph::function_at(Address address) const {
  const std::vector<Range>& functions = image_at(address).functions;
  const Address base = address - address % kImageSpan;
  const auto after = std::ranges::upper_bound(functions, address - base, {}, &Range::start);
  if (after == functions.begin() || !after[-1].contains(address - base)) return std::nullopt;
  return Range{base + after[-1].start, base + std::min(after[-1].end, kImageSpan)};
}

std::pair<NodeId, NodeId> Graph::neighbourhood(NodeId node) const {
  const auto first_from = [&](Address address) -> NodeId {
    return std::ranges::lower_bound(nodes.begin() + kFirstInstruction,
                                    nodes.begin() + end_of_instructions, address, {},
                                    &Node::address) -
           nodes.begin();
  };
  const Address address = nodes[node].address;
  if (const std::optional<Range> function = function_at(address))
    return {first_from(function->start), first_from(function->end)};
  const Address base = address - address % kImageSpan;
  const auto after = std::ranges::upper_bound(call_targets_, node);
  return {std::max(first_from(base), after != call_targets_.begin() ? after[-1] : kNowhere),
          std::min(first_from(base + kImageSpan),
                   after != call_targets_.end() ? *after : end_of_instructions)};
}

const Pointer* Graph::pointer_at(Address slot) const {
  const std::map<Address, Pointer>& pointers = image_at(slot).pointers;
  const auto found = pointers.find(slot % kImageSpan);
  return found != pointers.end() ? &found->second : nullptr;
}

std::vector<Address> Graph::results_of_resolver(Address resolver) const {
  std::vector<Address> results;
  const NodeId start = node_at(resolver);
  const NodeId end = start != kNowhere ? neighbourhood(start).second : start;
  for (NodeId id = start; id < end; ++id) {
    if (nodes[id].use == Node::Use::kTakes) results.push_back(nodes[id].named);
  }
  return results;
}

// Which of several definitions a symbol gets depends on versions and on the order of loading, so it
// is taken to get any.
std::vector<Address> Graph::targets_of(const Pointer& pointer, std::size_t image) const {
  if (pointer.is_resolver) return results_of_resolver(address_in(image, pointer.target));
  if (pointer.symbol.empty()) return {address_in(image, pointer.target)};
  std::vector<Address> targets;
  for (auto [row, end] = definitions_.equal_range(pointer.symbol); row != end; ++row) {
    const auto [address, is_resolver] = row->second;
    std::ranges::copy(is_resolver ? results_of_resolver(address) : std::vector{address},
                      std::back_inserter(targets));
  }
  return targets;
}

}  // namespace mvx::extract
