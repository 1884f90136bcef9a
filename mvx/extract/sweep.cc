#include "mvx/extract/sweep.h"

#include <algorithm>

namespace mvx::extract {
namespace {

using Kind = Node::Kind;
using Use = Node::Use;

Kind kind_of(const ZydisDecodedInstruction& instruction) {
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return Kind::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return Kind::kChoice;
    case ZYDIS_MNEMONIC_RET:
      return Kind::kReturn;
    case ZYDIS_MNEMONIC_SYSCALL:
      return Kind::kSystemCall;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
      return Kind::kStop;
    default:
      return instruction.raw.imm[0].is_relative != 0 ? Kind::kBranch : Kind::kPlain;
  }
}

class Sweeper {
 public:
  Sweeper(const Image& image, Address base) : image_(image), base_(base) {
    for (const Range section : image.code) starts_.emplace_back(section.end - section.start);
  }

  // Data may lie among the code, so each known start is decoded from, and then each branch's
  // target.
  std::vector<Swept> run() {
    for (const Range section : image_.code) decode_from(section.start, true);
    decode_from(image_.entry, false);
    for (const Range function : image_.functions) decode_from(function.start, false);
    for (const Export& symbol : image_.exports) {
      if (symbol.is_function) decode_from(symbol.address, false);
    }
    // Without relocations, most of what looks like a pointer into an instruction is none.
    for (const auto& [slot, pointer] : image_.pointers) {
      if (!image_.has_fixed_addresses) decode_from(pointer.target, false);
    }
    for (std::size_t i = 0; i < all_.size(); ++i) {
      const auto [node, target] = all_[i];
      if (target != 0) decode_from(target - base_, false);
      if (node.use == Use::kTakes && !image_.has_fixed_addresses)
        decode_from(node.named - base_, false);
    }
    std::ranges::sort(all_, {}, [](const Swept& swept) { return swept.node.address; });
    return std::move(all_);
  }

 private:
  // It goes on until it meets an instruction that it has had.
  void decode_from(Address address, bool is_to_end) {
    const auto section =
        std::ranges::find_if(image_.code, [&](Range range) { return range.contains(address); });
    if (section == image_.code.end()) return;
    std::vector<bool>& starts = starts_[section - image_.code.begin()];
    const std::span bytes = image_.bytes_at(section->start).first(starts.size());
    for (std::size_t at = address - section->start;
         at < bytes.size() && !starts[at] && all_.size() <= kMostInstructions;) {
      const auto instruction = decoder_.decode(bytes.subspan(at));
      if (!instruction && !is_to_end) return;
      if (instruction) add(section->start + at, *instruction);
      starts[at] = instruction.has_value();
      at += instruction ? instruction->length : 1;
    }
  }

  void add(Address address, const ZydisDecodedInstruction& instruction) {
    const Address end = address + instruction.length;
    const auto in_image = [&](Address place) { return base_ + place % kImageSpan; };
    Swept& swept = all_.emplace_back(Swept{
        {.address = base_ + address, .kind = kind_of(instruction), .length = instruction.length}});
    Node& node = swept.node;
    const auto& immediate = instruction.raw.imm[0];
    const bool is_branch = node.kind == Kind::kCall || node.kind == Kind::kChoice;
    if (immediate.is_relative != 0) {
      // A call of address 0, as of a weak symbol in a static executable, is still a direct one.
      swept.branch_target = std::max<Address>(in_image(end + immediate.value.s), 1);
    } else if (image_.has_fixed_addresses && immediate.size >= 32 &&
               !image_.bytes_at(immediate.value.u).empty()) {
      node.named = in_image(immediate.value.u);
      node.use = Use::kTakes;
    } else if ((instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
      node.named = in_image(end + instruction.raw.disp.value);
      node.use = is_branch                                    ? Use::kGoesThrough
                 : instruction.mnemonic == ZYDIS_MNEMONIC_LEA ? Use::kTakes
                                                              : Use::kAccesses;
    } else if (image_.has_fixed_addresses && instruction.raw.disp.size == 32 &&
               !image_.bytes_at(instruction.raw.disp.value).empty()) {
      node.named = in_image(instruction.raw.disp.value);
      node.use = Use::kTakes;
    }
  }

  const Image& image_;
  Address base_;
  Decoder decoder_;
  std::vector<std::vector<bool>> starts_;  // By section, and by offset in that.
  std::vector<Swept> all_;
};

}  // namespace

std::vector<Swept> sweep(const Image& image, Address base) { return Sweeper(image, base).run(); }

}  // namespace mvx::extract
