#include "mvx/extract/reach.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "mvx/extract/predecessors.h"
#include "mvx/extract/tables.h"

namespace mvx::extract {
namespace {

using Kind = Node::Kind;
using Use = Node::Use;

// A call that cannot return has no successor, and what lies behind it is some other function.
std::vector<bool> find_returns(const Graph& graph) {
  const Predecessors predecessors(graph, [](NodeId) { return true; });
  std::vector<bool> returns(graph.nodes.size());
  std::vector<NodeId> work;
  const auto add = [&](NodeId id) {
    returns[id] = true;
    work.push_back(id);
  };
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].kind == Kind::kReturn) add(id);
  }
  while (!work.empty()) {
    const NodeId done = work.back();
    work.pop_back();
    for (const NodeId id : predecessors.of(done)) {
      const Node& node = graph.nodes[id];
      if (!returns[id] && (node.kind != Kind::kCall || returns[node.resumption] ||
                           (returns[node.target] && returns[node.next])))
        add(id);
    }
  }
  return returns;
}

std::string_view string_in(std::span<const std::uint8_t> bytes) {
  constexpr std::size_t kLongestName = 256;
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()),
                              std::min(bytes.size(), kLongestName));
  return text.substr(0, text.find('\0'));
}

class Explorer {
 public:
  Explorer(Graph& graph, const Jumps& jumps)
      : graph_(graph), program_(graph.program), jumps_(jumps), tables_(graph) {
    reach_.can_run.resize(graph.nodes.size());
    reach_.can_return = find_returns(graph);
    for (const char* name : {"dlsym", "dlvsym"}) add_definitions(name, lookups_);
    for (const char* name : {"dlopen", "dlmopen"}) add_definitions(name, openers_);
  }

  Reach run() {
    for (std::size_t image = 0; image < program_.loaded_at_start; ++image) load(image);
    for (const auto& [image, is_name_service] : program_.plugins) {
      if (is_name_service) continue;
      load(image);
      for (const Export& symbol : program_.images[image].exports) take_symbol(symbol.name, image);
    }
    visit(node_at(program_.first_to_run, program_.images[program_.first_to_run].entry));
    if (program_.first_to_run != 0)
      take(Graph::address_in(0, program_.images.front().entry), program_.first_to_run);
    visit(kAnyFunction);
    while (!work_.empty() || !new_tables_.empty()) {
      for (const NodeId id : std::exchange(work_, {})) step(id);
      for (const Range table : std::exchange(new_tables_, {})) take_pointers_in(table);
    }
    std::vector<NodeId> taken{kReturning};
    std::ranges::copy(std::views::keys(reach_.takers), std::back_inserter(taken));
    graph_.set_choices(kAnyFunction, std::move(taken));
    return std::move(reach_);
  }

 private:
  NodeId node_at(std::size_t image, Address address) const {
    return graph_.node_at(Graph::address_in(image, address));
  }

  void add_definitions(const char* name, std::set<NodeId>& nodes) const {
    for (const Address address : graph_.targets_of({0, name}, 0))
      nodes.insert(graph_.node_at(address));
  }

  void visit(NodeId id) {
    if (id == kNowhere || reach_.can_run[id]) return;
    reach_.can_run[id] = true;
    work_.push_back(id);
  }

  void use_table_at(Address address) {
    if (const std::optional<Range> table = tables_.use(address)) new_tables_.push_back(*table);
  }

  void take(Address address, std::size_t taker) {
    use_table_at(address);
    const NodeId id = graph_.node_at(address);
    if (id == kNowhere || jumps_.labels.contains(address)) return;
    reach_.takers[id].insert(taker);
    visit(id);
  }

  void take_pointer(const Pointer& pointer, std::size_t image) {
    for (const Address target : graph_.targets_of(pointer, image)) take(target, image);
  }

  // But for those that only code which names them reads, and those of unused tables.
  void take_pointers_in(Range range) {
    const std::size_t image = Graph::image_of(range.start);
    const std::map<Address, Pointer>& pointers = program_.images[image].pointers;
    for (auto row = pointers.lower_bound(range.start % kImageSpan);
         row != pointers.end() && row->first <= (range.end - 1) % kImageSpan; ++row) {
      const auto& [slot, pointer] = *row;
      if (!pointer.is_in_table && !pointer.is_resolver &&
          !tables_.is_unused(Graph::address_in(image, slot)))
        take_pointer(pointer, image);
    }
  }

  void take_symbol(std::string_view name, std::size_t taker) {
    if (!name.empty()) take_pointer({0, std::string(name)}, taker);
  }

  void load(std::size_t index) {
    if (!loaded_.insert(index).second) return;
    const Image& image = program_.images[index];
    for (const auto& [slot, pointer] : image.pointers) {
      if (pointer.is_resolver) take(Graph::address_in(index, pointer.target), index);
    }
    take_pointers_in({index * kImageSpan, (index + 1) * kImageSpan});
    for (const Export& symbol : image.exports) {
      if (symbol.is_resolver) take(Graph::address_in(index, symbol.address), index);
    }
    for (const Address initialiser : image.initialisers)
      take(Graph::address_in(index, initialiser), index);
    for (std::size_t other = program_.loaded_at_start; other < program_.images.size(); ++other) {
      const Image& library = program_.images[other];
      if (std::ranges::count(image.needed, library.own_name) != 0) load(other);
    }
  }

  // The C library names the function that it wants of a module, as in "getpwnam_r". So a module's
  // function can run if code that can run has the end of its name.
  void look_up_in_name_services(std::string_view name) {
    if (name.empty() || !asked_for_.emplace(name).second) return;
    for (const auto& [image, is_name_service] : program_.plugins) {
      for (const Export& symbol : is_name_service ? std::span(program_.images[image].exports)
                                                  : std::span<const Export>()) {
        if (!symbol.name.starts_with("_nss_") || !symbol.name.ends_with(name) ||
            symbol.name.size() <= name.size() ||
            symbol.name[symbol.name.size() - name.size() - 1] != '_')
          continue;
        load(image);
        take(Graph::address_in(image, symbol.address), image);
      }
    }
  }

  // The definition that a call of an import leads to, through any stub.
  NodeId callee_of(NodeId id) const {
    constexpr int kMostSteps = 4;
    for (int step = 0; step < kMostSteps && id < graph_.end_of_instructions; ++step)
      id = graph_.nodes[id].next;
    const Node& node = graph_.nodes[id];
    return id >= graph_.end_of_instructions && !graph_.choices_of(node).empty()
               ? graph_.choices_of(node).back()
               : kNowhere;
  }

  void look_up_symbols(NodeId call) {
    const std::size_t image = Graph::image_of(graph_.nodes[call].address);
    for (NodeId at = call - 1;
         graph_.nodes[at].next == at + 1 && graph_.nodes[at].kind == Kind::kPlain; --at) {
      const ZydisDecodedOperand written = graph_.decode(at).operands[0];
      if (written.type != ZYDIS_OPERAND_TYPE_REGISTER ||
          (written.reg.value != ZYDIS_REGISTER_RSI && written.reg.value != ZYDIS_REGISTER_ESI))
        continue;
      if (graph_.nodes[at].use != Use::kTakes) break;
      return take_symbol(string_in(graph_.bytes_at(graph_.nodes[at].named)), image);
    }
    reach_.open_lookups.push_back(call);
    if (!with_open_lookups_.insert(image).second) return;
    for (const Node& node : graph_.nodes) {
      if (node.use == Use::kTakes && Graph::image_of(node.named) == image)
        take_symbol(string_in(graph_.bytes_at(node.named)), image);
    }
    for (const auto& [slot, pointer] : program_.images[image].pointers)
      take_symbol(string_in(program_.images[image].bytes_at(pointer.target)), image);
  }

  void note_named_address(const Node& node) {
    const std::size_t image = Graph::image_of(node.address);
    const Pointer* pointer = graph_.pointer_at(node.named);
    if (pointer != nullptr && node.use != Use::kGoesThrough) take_pointer(*pointer, image);
    use_table_at(node.named);
    if (node.use != Use::kTakes) return;
    take(node.named, image);
    const std::string_view text = string_in(graph_.bytes_at(node.named));
    // The dynamic linker looks up some of the C library's functions for itself.
    if (image == program_.first_to_run && image != 0) take_symbol(text, image);
    look_up_in_name_services(text);
  }

  void step(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.use != Use::kNone) note_named_address(node);
    visit(node.resumption);
    const bool is_jump = node.kind == Kind::kPlain && node.next != id + 1 && node.use == Use::kNone;
    if (node.kind == Kind::kCall || is_jump) {
      const NodeId callee = callee_of(is_jump ? node.next : node.target);
      if (callee != kNowhere && lookups_.contains(callee)) look_up_symbols(id);
      if (callee != kNowhere && openers_.contains(callee)) reach_.openings.push_back(id);
    }
    if (node.kind == Kind::kCall) visit(node.target);
    if (node.kind != Kind::kCall || reach_.can_return[node.target])
      graph_.for_each_successor(node, [&](NodeId next) { visit(next); });
  }

  Graph& graph_;
  const Program& program_;
  const Jumps& jumps_;
  Tables tables_;
  Reach reach_;
  std::vector<NodeId> work_;
  std::vector<Range> new_tables_;
  std::set<std::size_t> loaded_;
  std::set<NodeId> lookups_;
  std::set<NodeId> openers_;
  std::set<std::size_t> with_open_lookups_;
  std::set<std::string_view> asked_for_;
};

}  // namespace

Reach find_reach(Graph& graph, const Jumps& jumps) { return Explorer(graph, jumps).run(); }

}  // namespace mvx::extract
