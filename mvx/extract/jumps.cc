#include "mvx/extract/jumps.h"

#include <algorithm>
#include <utility>

#include "mvx/base/text.h"

namespace mvx::extract {
namespace {

using Kind = Node::Kind;
using Use = Node::Use;

bool is_register(const ZydisDecodedOperand& operand, ZydisRegister wanted) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == wanted;
}

bool is_on_stack(const ZydisDecodedOperand& operand, std::int64_t offset) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RSP &&
         operand.mem.index == ZYDIS_REGISTER_NONE && operand.mem.disp.value == offset;
}

class Finder {
 public:
  explicit Finder(Graph& graph) : graph_(graph), nodes_(graph.nodes) {
    for (const Node& node : nodes_) {
      if (node.use != Use::kNone) named_.push_back(node.named);
    }
    for (std::size_t image = 0; image < graph.program.images.size(); ++image) {
      for (const auto& [slot, pointer] : graph.program.images[image].pointers) {
        if (pointer.symbol.empty()) pointed_to_.push_back(Graph::address_in(image, pointer.target));
      }
    }
    std::ranges::sort(named_);
    std::ranges::sort(pointed_to_);
  }

  Jumps run() {
    for (NodeId id = kFirstInstruction; id < graph_.end_of_instructions; ++id) {
      const Kind kind = nodes_[id].kind;
      if (kind == Kind::kCall && saves_context(nodes_[id].target)) {
        nodes_[id].resumption = second_return_of(id);
      } else if ((kind == Kind::kChoice || kind == Kind::kReturn) && switches_stack(id)) {
        jumps_.stack_switches.push_back(id);
        // It may still be an ordinary way out of a function that has aligned its stack.
        graph_.set_choices(
            id, {kEscaping, kNewContext, kind == Kind::kReturn ? kReturning : kAnyFunction});
      } else if (kind == Kind::kChoice) {
        resolve_jump(id);
      }
    }
    for (std::size_t image = 0; image < graph_.program.images.size(); ++image)
      add_landing_pads(image);
    return std::move(jumps_);
  }

 private:
  // Visits the instructions that run straight into `id`, the nearest first, until `visit` says yes.
  bool any_before(NodeId id, auto visit) const {
    constexpr NodeId kMostSteps = 24;
    for (NodeId at = id - 1; id - at <= kMostSteps && at >= kFirstInstruction; --at) {
      const Node& node = nodes_[at];
      if (node.next != at + 1 || node.kind == Kind::kCall) return false;
      if (visit(at)) return true;
    }
    return false;
  }

  // Whether the stack pointer is loaded before the jump, or before a return to what is then pushed.
  bool switches_stack(NodeId id) const {
    bool goes_elsewhere = nodes_[id].kind == Kind::kChoice;
    return any_before(id, [&](NodeId at) {
      // Decoding is the dear part, and both instructions are short.
      if (nodes_[at].length > 7) return false;
      const Instruction instruction = graph_.decode(at);
      goes_elsewhere |= instruction.mnemonic() == ZYDIS_MNEMONIC_PUSH;
      return goes_elsewhere && instruction.mnemonic() == ZYDIS_MNEMONIC_MOV &&
             is_register(instruction.operands[0], ZYDIS_REGISTER_RSP) &&
             !is_register(instruction.operands[1], ZYDIS_REGISTER_RBP);
    });
  }

  // Whether the function keeps its caller's stack pointer and its return address, as setjmp does.
  bool saves_context(NodeId entry) {
    constexpr int kMostSteps = 48;
    const auto [known, is_new] = savers_.try_emplace(entry, false);
    if (!is_new || entry < kFirstInstruction) return known->second;
    bool has_stack = false;
    bool has_return_address = false;
    NodeId at = entry;
    for (int step = 0; step < kMostSteps && !(has_stack && has_return_address); ++step) {
      const Node& node = nodes_[at];
      const Instruction instruction = graph_.decode(at);
      const bool is_import = node.kind == Kind::kChoice && at >= graph_.end_of_instructions &&
                             !graph_.choices_of(node).empty();
      if ((!is_import && node.kind != Kind::kPlain && node.kind != Kind::kBranch) ||
          instruction.mnemonic() == ZYDIS_MNEMONIC_PUSH ||
          is_register(instruction.operands[0], ZYDIS_REGISTER_RSP))
        break;
      has_stack |= instruction.mnemonic() == ZYDIS_MNEMONIC_LEA &&
                   is_on_stack(instruction.operands[1], sizeof(Address));
      // musl's sigsetjmp pops it, and calls setjmp in its caller's place.
      const bool pops = instruction.mnemonic() == ZYDIS_MNEMONIC_POP &&
                        instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
      has_stack |= pops;
      has_return_address |= pops || (instruction.mnemonic() == ZYDIS_MNEMONIC_MOV &&
                                     is_on_stack(instruction.operands[1], 0));
      at = is_import ? graph_.choices_of(node).back() : node.next;
    }
    return savers_[entry] = has_stack && has_return_address;
  }

  // A caller mostly tests at once which time it is, and the second time is the one with a result.
  // getcontext gives none, and is known by not being tested so.
  NodeId second_return_of(NodeId call) const {
    NodeId at = nodes_[call].next;
    if (graph_.decode(at).mnemonic() == ZYDIS_MNEMONIC_ENDBR64) at = nodes_[at].next;
    const Instruction test = graph_.decode(at);
    const NodeId branch = nodes_[at].next;
    const ZydisMnemonic condition = graph_.decode(branch).mnemonic();
    if (test.mnemonic() != ZYDIS_MNEMONIC_TEST ||
        !is_register(test.operands[0], ZYDIS_REGISTER_EAX) ||
        !is_register(test.operands[1], ZYDIS_REGISTER_EAX) ||
        makes_system_call(nodes_[call].target))
      return nodes_[call].next;
    return condition == ZYDIS_MNEMONIC_JNZ  ? nodes_[branch].target
           : condition == ZYDIS_MNEMONIC_JZ ? nodes_[branch].next
                                            : nodes_[call].next;
  }

  // Before its first branch, as getcontext and swapcontext do.
  bool makes_system_call(NodeId at) const {
    constexpr int kMostSteps = 48;
    for (int step = 0; step < kMostSteps; ++step) {
      const Node& node = nodes_[at];
      const bool is_import = node.kind == Kind::kChoice && at >= graph_.end_of_instructions &&
                             !graph_.choices_of(node).empty();
      if (!is_import && node.kind != Kind::kPlain) return node.kind == Kind::kSystemCall;
      at = is_import ? graph_.choices_of(node).back() : node.next;
    }
    return false;
  }

  // Whether the target is worked out by adding to an address, or read from a table of addresses.
  bool uses_table(NodeId id) const {
    const ZydisDecodedOperand operand = graph_.decode(id).operands[0];
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
      return operand.mem.base == ZYDIS_REGISTER_NONE && operand.mem.scale == sizeof(Address);
    bool is_sum = false;
    any_before(id, [&](NodeId at) {
      const Instruction instruction = graph_.decode(at);
      const auto& [first, second] = std::tie(instruction.operands[0], instruction.operands[1]);
      if (!is_register(first, operand.reg.value)) return false;
      is_sum =
          (instruction.mnemonic() == ZYDIS_MNEMONIC_ADD &&
           second.type == ZYDIS_OPERAND_TYPE_REGISTER) ||
          (instruction.mnemonic() == ZYDIS_MNEMONIC_LEA && second.mem.index != ZYDIS_REGISTER_NONE);
      return true;
    });
    return is_sum;
  }

  // A table ends where the next thing that code names begins, or at a row that is no instruction's.
  // `base` is what its rows are added to. Without one they are whole addresses.
  void read_table(Address table, std::optional<Address> base, std::vector<NodeId>& targets) const {
    const auto next = std::ranges::upper_bound(named_, table);
    const std::span all = graph_.bytes_at(table);
    std::string_view bytes(
        reinterpret_cast<const char*>(all.data()),
        std::min<Address>(all.size(), next != named_.end() ? *next - table : all.size()));
    const std::size_t row_size = base ? sizeof(std::int32_t) : sizeof(Address);
    for (; bytes.size() >= row_size; bytes.remove_prefix(row_size)) {
      const NodeId target =
          graph_.node_at(base ? *base + value_in<std::int32_t>(bytes)
                              : table - table % kImageSpan + value_in<Address>(bytes));
      if (target == kNowhere) return;
      targets.push_back(target);
    }
  }

  // What any indirect jump of one function may go to.
  struct Targets {
    std::vector<NodeId> in_tables;
    std::vector<NodeId> labels;
  };

  Targets targets_in(NodeId first, NodeId end) const {
    Targets targets;
    const Range inside{nodes_[first].address + 1, nodes_[end - 1].address + 1};
    std::set<Address> tables;
    std::set<Address> bases;
    for (const Node& node : std::span(nodes_).subspan(first, end - first)) {
      if (node.use != Use::kTakes) continue;
      if (inside.contains(node.named)) bases.insert(node.named);
      if (!graph_.image_at(node.named).is_code(node.named % kImageSpan)) tables.insert(node.named);
    }
    for (const Address table : tables) {
      read_table(table, table, targets.in_tables);
      if (graph_.image_at(table).has_fixed_addresses)
        read_table(table, std::nullopt, targets.in_tables);
      // A computed goto may go by the distances between labels.
      for (const Address base : bases) read_table(table, base, targets.in_tables);
    }
    bases.insert(std::ranges::lower_bound(pointed_to_, inside.start),
                 std::ranges::lower_bound(pointed_to_, inside.end));
    for (const Address label : bases) targets.labels.push_back(graph_.node_at(label));
    return targets;
  }

  void resolve_jump(NodeId id) {
    const auto [first, end] = graph_.neighbourhood(id);
    const bool has_tables = graph_.function_at(nodes_[id].address).has_value();
    if (std::exchange(last_function_, first) != first) last_targets_ = targets_in(first, end);
    std::vector<NodeId> targets = last_targets_.labels;
    const bool is_switch = uses_table(id);
    // In the PLT, the linker's pointers lead to the middle of what the tables call one function.
    if (nodes_[id].use == Use::kGoesThrough) return;
    for (const NodeId label : has_tables ? targets : std::vector<NodeId>())
      jumps_.labels.insert(nodes_[label].address);
    // A compiler may load a table's row long before the jump.
    for (const NodeId target : last_targets_.in_tables) {
      if (is_switch || (target >= first && target < end)) targets.push_back(target);
    }
    if (!is_switch || last_targets_.in_tables.empty()) targets.push_back(kAnyFunction);
    if (is_switch && last_targets_.in_tables.empty()) {
      jumps_.unresolved.push_back(id);
      for (NodeId at = first + 1; at < end; ++at) {
        if (nodes_[at - 1].next != at || nodes_[at - 1].kind != Kind::kPlain) targets.push_back(at);
      }
    }
    graph_.set_choices(id, std::move(targets));
  }

  void add_landing_pads(std::size_t image) {
    for (const auto& [covered, pad] : graph_.program.images[image].landing_pads) {
      const NodeId first = graph_.node_at(Graph::address_in(image, covered.start));
      const NodeId landing = graph_.node_at(Graph::address_in(image, pad));
      if (first == kNowhere) continue;
      // A fault may be turned into an exception, so the first instruction has the pad in any case.
      const NodeId end = graph_.neighbourhood(first).second;
      for (NodeId at = first; at < end && covered.contains(nodes_[at].address % kImageSpan); ++at) {
        if ((at == first || nodes_[at].kind == Kind::kCall) && nodes_[at].resumption == kNowhere)
          nodes_[at].resumption = landing;
      }
    }
  }

  Graph& graph_;
  std::vector<Node>& nodes_;
  std::vector<Address> named_;       // By code, in order.
  std::vector<Address> pointed_to_;  // By data, in order.
  std::unordered_map<NodeId, bool> savers_;
  NodeId last_function_ = kNowhere;
  Targets last_targets_;
  Jumps jumps_;
};

}  // namespace

Jumps add_hidden_edges(Graph& graph) { return Finder(graph).run(); }

}  // namespace mvx::extract
