// All the instructions of a program and its libraries, and how control passes between them.
//
// It has no notion of a function: a jump to another is an edge like any other. Each image gets a
// range of addresses of its own, so one number says which image and where in it.
#pragma once

#include <unordered_map>

#include "mvx/elf/decoder.h"
#include "mvx/extract/libraries.h"

namespace mvx::extract {

using NodeId = std::uint32_t;

// These come first, and stand for no instruction.
inline constexpr NodeId kNowhere = 0;
inline constexpr NodeId kReturning = 1;    // Code that is not known, and makes no system call.
inline constexpr NodeId kAnyFunction = 2;  // Any whose address is taken.
inline constexpr NodeId kEscaping = 3;     // A longjmp, or an exception on its way to a handler.
inline constexpr NodeId kNewContext = 4;  // Any function, on a stack from which it does not return.
inline constexpr NodeId kFirstInstruction = 5;

struct Node {
  enum class Kind : std::uint8_t {
    kPlain,
    kBranch,  // To `next` or to `target`.
    kChoice,  // To any of Graph::choices_of(). A direct jump is plain, with its target as `next`.
    kCall,
    kReturn,
    kSystemCall,
    kStop,
  };
  // What the instruction does with the address that it names.
  enum class Use : std::uint8_t { kNone, kTakes, kAccesses, kGoesThrough };

  Address address = 0;
  Address named = 0;
  NodeId next = kNowhere;
  NodeId target = kNowhere;
  // Where it goes on after an escape: at a landing pad, or where setjmp returns for the second
  // time.
  NodeId resumption = kNowhere;
  Kind kind = Kind::kStop;
  Use use = Use::kNone;
  std::uint8_t length = 0;
};

struct Instruction {
  ZydisMnemonic mnemonic() const { return decoded.mnemonic; }
  // With those that it uses without naming them.
  std::span<const ZydisDecodedOperand> all_operands() const {
    return std::span(operands).first(decoded.operand_count);
  }

  ZydisDecodedInstruction decoded{};
  Decoder::Operands operands{};
};

class Graph {
 public:
  explicit Graph(const Program& all);

  static Address address_in(std::size_t image, Address address) {
    return image * kImageSpan + address % kImageSpan;
  }
  static std::size_t image_of(Address address) { return address / kImageSpan; }
  const Image& image_at(Address address) const { return program.images[image_of(address)]; }
  std::span<const std::uint8_t> bytes_at(Address address) const {
    return image_at(address).bytes_at(address % kImageSpan);
  }

  // kNowhere unless an instruction starts there.
  NodeId node_at(Address address) const;
  Instruction decode(NodeId node) const;
  // The function that has the address, as far as the unwinding tables say.
  std::optional<Range> function_at(Address address) const;
  // The nodes of that function, or else of what lies between the nearest targets of calls.
  std::pair<NodeId, NodeId> neighbourhood(NodeId node) const;

  const Pointer* pointer_at(Address slot) const;
  // The addresses that a pointer in that image may get. For an indirect function, they are those
  // that its resolver may return.
  std::vector<Address> targets_of(const Pointer& pointer, std::size_t image) const;

  const std::vector<NodeId>& choices_of(const Node& node) const { return choices_[node.target]; }
  void set_choices(NodeId node, std::vector<NodeId> targets);

  // Within one activation: a call's successor is what comes after it.
  void for_each_successor(const Node& node, auto visit) const {
    if (node.kind == Node::Kind::kChoice) {
      for (const NodeId choice : choices_of(node)) visit(choice);
      return;
    }
    if (node.next != kNowhere) visit(node.next);
    if (node.kind == Node::Kind::kBranch) visit(node.target);
  }

  const Program& program;
  std::vector<Node> nodes;
  NodeId end_of_instructions = 0;  // Any later node is a choice among a symbol's definitions.

 private:
  std::vector<Address> results_of_resolver(Address resolver) const;
  NodeId node_for_slot(Address slot);
  void link(const std::vector<Address>& branch_targets);

  Decoder decoder_;
  std::vector<std::vector<NodeId>> choices_;
  std::vector<NodeId> call_targets_;  // In order.
  std::unordered_multimap<std::string_view, std::pair<Address, bool>>
      definitions_;  // And whether it is a resolver.
  std::unordered_map<Address, NodeId> slots_;
};

}  // namespace mvx::extract
