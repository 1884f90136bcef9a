#include "mvx/extract/call_numbers.h"

#include <set>
#include <utility>

#include "mvx/base/text.h"
#include "mvx/extract/places.h"

namespace mvx::extract {
namespace {

using Kind = Node::Kind;

constexpr std::size_t kMostSteps = 200'000;

// A place, just before a node runs.
struct Query {
  NodeId node;
  Place place;
  bool is_guess = false;  // It has come from an indirect call, which may be of any other function.

  auto operator<=>(const Query&) const = default;
};

class Search {
 public:
  Search(const Graph& graph, const Reach& reach, const Predecessors& predecessors)
      : graph_(graph), reach_(reach), predecessors_(predecessors) {}

  Numbers run(NodeId site) {
    ask({site, {ZYDIS_REGISTER_RAX}});
    while (!work_.empty() && !numbers_.is_unknown) {
      const Query query = work_.back();
      work_.pop_back();
      for (const NodeId before : predecessors_.of(query.node)) go_back(query, before);
      if (seen_.size() > kMostSteps) numbers_.is_unknown = true;
    }
    if (numbers_.is_unknown) {
      for (std::uint32_t call = 0; call <= protocol::kOtherCall; ++call) numbers_.calls.set(call);
    }
    return numbers_;
  }

 private:
  void ask(const Query& query) {
    if (seen_.insert(query).second) work_.push_back(query);
  }

  void give_up(const Query& query) { numbers_.is_unknown |= !query.is_guess; }

  void add(const Query& query, std::uint64_t value) {
    const auto number = static_cast<std::uint32_t>(value);
    if (number < protocol::kOtherCall || !query.is_guess)
      numbers_.calls.set(std::min(number, protocol::kOtherCall));
  }

  void go_back(Query query, NodeId before) {
    const NodeId after = std::exchange(query.node, before);
    const Node& node = graph_.nodes[before];
    if (before == kAnyFunction) return go_to_indirect_calls(query, after);
    if (node.kind == Kind::kCall && node.target == after) {
      if (query.place.base == ZYDIS_REGISTER_RSP && query.place.offset)
        *query.place.offset -= sizeof(Address);
      return ask(query);
    }
    if (node.kind == Kind::kCall && !reach_.can_return[node.target] && node.resumption != after)
      return;
    // Of the other registers, a compiler uses only those that a call has kept.
    const bool is_result = query.place.base == ZYDIS_REGISTER_RAX;
    if (node.kind == Kind::kCall) return is_result ? give_up(query) : ask(query);
    if (node.kind == Kind::kSystemCall && is_result) return;
    if (node.kind != Kind::kPlain) return ask(query);
    go_over(query, graph_.decode(before));
  }

  void go_to_indirect_calls(Query query, NodeId function) {
    const auto takers = reach_.takers.find(function);
    if (query.is_guess || takers == reach_.takers.end()) return;
    numbers_.is_guessed = query.is_guess = true;
    for (const NodeId call : predecessors_.of(kAnyFunction)) {
      query.node = call;
      if (takers->second.contains(Graph::image_of(graph_.nodes[call].address))) ask(query);
    }
  }

  // The variable is what the code that can run stores there, unless its address is used otherwise.
  void go_to_stores(const Query& query, Address variable) {
    const std::span initial = graph_.bytes_at(variable);
    const auto value =
        value_in<std::uint32_t>({reinterpret_cast<const char*>(initial.data()), initial.size()});
    if (graph_.pointer_at(variable) != nullptr || (query.place.offset && value != 0))
      return give_up(query);
    if (!query.place.offset) add(query, value);
    for (NodeId id = kFirstInstruction; id < graph_.end_of_instructions; ++id) {
      const Node& node = graph_.nodes[id];
      if (node.named != variable || !reach_.can_run[id]) continue;
      const Instruction instruction = graph_.decode(id);
      const bool is_store =
          instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
          (instruction.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
      if (node.use == Node::Use::kTakes ||
          (is_store && instruction.mnemonic() != ZYDIS_MNEMONIC_MOV))
        return give_up(query);
      if (is_store)
        take_from({id, query.place, query.is_guess}, instruction.operands[1],
                  query.place.offset.has_value());
    }
  }

  // `source` has the number, or with `is_pointer` the base of its place.
  void take_from(Query query, const ZydisDecodedOperand& source, bool is_pointer) {
    const std::optional<Place> place = place_of(source);
    if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      // Nothing is read through a null pointer.
      if (!is_pointer) add(query, source.imm.value.u);
      if (is_pointer && source.imm.value.u != 0) give_up(query);
    } else if (source.type == ZYDIS_OPERAND_TYPE_MEMORY && source.mem.base == ZYDIS_REGISTER_RIP &&
               !query.is_guess) {
      if (!is_pointer) query.place.offset.reset();
      if (variables_.emplace(graph_.nodes[query.node].named, query.place.offset).second)
        go_to_stores(query, graph_.nodes[query.node].named);
    } else if (!place || (is_pointer && place->offset)) {
      give_up(query);
    } else {
      query.place = {place->base, is_pointer ? query.place.offset : place->offset};
      ask(query);
    }
  }

  // The instruction has written the number itself.
  void go_over_write(const Query& query, const Instruction& instruction) {
    const auto& [first, second] = std::tie(instruction.operands[0], instruction.operands[1]);
    const ZydisMnemonic name = instruction.mnemonic();
    const bool is_conditional = instruction.decoded.meta.category == ZYDIS_CATEGORY_CMOV;
    if (is_conditional) ask(query);
    if (name == ZYDIS_MNEMONIC_XOR && place_of(first) == place_of(second)) return add(query, 0);
    if (name == ZYDIS_MNEMONIC_POP)
      return ask({query.node, {ZYDIS_REGISTER_RSP, 0}, query.is_guess});
    const bool is_move =
        is_conditional || name == ZYDIS_MNEMONIC_MOV || name == ZYDIS_MNEMONIC_MOVSXD;
    is_move&& first.size >= 32 ? take_from(query, second, false) : give_up(query);
  }

  // A structure on the stack may be filled in after its address has been taken.
  NodeId end_of_stores(NodeId at) const {
    while (graph_.nodes[at].kind == Kind::kPlain && graph_.nodes[at].next == at + 1 &&
           !writes(graph_.decode(at), {ZYDIS_REGISTER_RSP}))
      ++at;
    return at;
  }

  // The instruction has changed the register from which the number's place is reckoned.
  void go_over_new_base(Query query, const Instruction& instruction) {
    const ZydisDecodedOperand& second = instruction.operands[1];
    const ZydisMnemonic name = instruction.mnemonic();
    const bool is_stack = query.place.base == ZYDIS_REGISTER_RSP;
    const bool has_constant = second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    std::int64_t offset = query.place.offset.value_or(0);
    if (const std::optional<Place> source = place_of(second);
        !is_stack && source && source->base == ZYDIS_REGISTER_RSP &&
        name == (source->offset ? ZYDIS_MNEMONIC_LEA : ZYDIS_MNEMONIC_MOV))
      return ask({end_of_stores(query.node),
                  {ZYDIS_REGISTER_RSP, offset + source->offset.value_or(0)},
                  query.is_guess});
    if (name == ZYDIS_MNEMONIC_MOV) return take_from(query, second, true);
    if (is_stack && name == ZYDIS_MNEMONIC_PUSH && offset == 0)
      return take_from(query, instruction.operands[0], false);
    if (is_stack && (name == ZYDIS_MNEMONIC_PUSH || name == ZYDIS_MNEMONIC_POP)) {
      offset += name == ZYDIS_MNEMONIC_POP ? 8 : -8;
    } else if (has_constant && (name == ZYDIS_MNEMONIC_ADD || name == ZYDIS_MNEMONIC_SUB)) {
      offset += name == ZYDIS_MNEMONIC_ADD ? second.imm.value.s : -second.imm.value.s;
    } else if (const std::optional<Place> source = place_of(second);
               source && name == ZYDIS_MNEMONIC_LEA) {
      query.place.base = source->base;
      offset += source->offset.value_or(0);
    } else {
      return give_up(query);
    }
    query.place.offset = offset;
    ask(query);
  }

  void go_over(const Query& query, const Instruction& instruction) {
    if (query.place.offset && writes(instruction, {query.place.base}))
      return go_over_new_base(query, instruction);
    writes(instruction, query.place) ? go_over_write(query, instruction) : ask(query);
  }

  const Graph& graph_;
  const Reach& reach_;
  const Predecessors& predecessors_;
  std::set<Query> seen_;
  std::vector<Query> work_;
  std::set<std::pair<Address, std::optional<std::int64_t>>> variables_;
  Numbers numbers_;
};

}  // namespace

std::map<NodeId, Numbers> find_call_numbers(const Graph& graph, const Reach& reach,
                                            const Predecessors& predecessors) {
  std::map<NodeId, Numbers> by_site;
  for (NodeId id = kFirstInstruction; id < graph.end_of_instructions; ++id) {
    if (graph.nodes[id].kind == Kind::kSystemCall && reach.can_run[id])
      by_site[id] = Search(graph, reach, predecessors).run(id);
  }
  return by_site;
}

}  // namespace mvx::extract
