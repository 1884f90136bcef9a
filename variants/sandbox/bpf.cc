#include "variants/sandbox/bpf.h"

#include <linux/audit.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace variants::bpf {
namespace {

using Words = std::array<std::uint32_t, sizeof(seccomp_data) / sizeof(std::uint32_t)>;
using Scratch = std::array<std::uint32_t, BPF_MEMWORDS>;

std::optional<std::uint32_t> fetch(sock_filter instruction, const Words& input,
                                   const Scratch& scratch) {
  const std::uint32_t k = instruction.k;
  switch (BPF_MODE(instruction.code)) {
    case BPF_IMM:
      return k;
    case BPF_LEN:
      return sizeof input;
    case BPF_ABS:
      return k < sizeof input ? std::optional(input[k / sizeof k]) : std::nullopt;
    case BPF_MEM:
      return k < scratch.size() ? std::optional(scratch[k]) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<std::uint32_t> compute(unsigned operation, std::uint32_t a, std::uint32_t b) {
  switch (operation) {
    case BPF_ADD:
      return a + b;
    case BPF_SUB:
      return a - b;
    case BPF_MUL:
      return a * b;
    case BPF_DIV:
      return b != 0 ? std::optional(a / b) : std::nullopt;
    case BPF_AND:
      return a & b;
    case BPF_OR:
      return a | b;
    case BPF_XOR:
      return a ^ b;
    case BPF_LSH:
      return a << (b & 31);
    case BPF_RSH:
      return a >> (b & 31);
    case BPF_NEG:
      return -a;
    default:
      return std::nullopt;
  }
}

std::uint32_t distance(sock_filter jump, std::uint32_t a, std::uint32_t b) {
  switch (BPF_OP(jump.code)) {
    case BPF_JA:
      return jump.k;
    case BPF_JEQ:
      return a == b ? jump.jt : jump.jf;
    case BPF_JGT:
      return a > b ? jump.jt : jump.jf;
    case BPF_JGE:
      return a >= b ? jump.jt : jump.jf;
    default:
      return (a & b) != 0 ? jump.jt : jump.jf;
  }
}

}  // namespace

std::uint32_t run(Code code, std::uint32_t number, const interpose::syscalls::Arguments& arguments,
                  std::uint64_t site) {
  seccomp_data data{static_cast<int>(number), AUDIT_ARCH_X86_64, site, {}};
  std::ranges::copy(arguments, data.args);
  const auto input = std::bit_cast<Words>(data);
  Scratch scratch{};
  std::optional<std::uint32_t> a = 0;
  std::optional<std::uint32_t> x = 0;
  for (std::size_t at = 0; at < code.size() && a && x; ++at) {
    const sock_filter instruction = code[at];
    const std::uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? *x : instruction.k;
    switch (BPF_CLASS(instruction.code)) {
      case BPF_LD:
        a = fetch(instruction, input, scratch);
        break;
      case BPF_LDX:
        x = fetch(instruction, input, scratch);
        break;
      case BPF_ST:
        scratch[instruction.k % scratch.size()] = *a;
        break;
      case BPF_STX:
        scratch[instruction.k % scratch.size()] = *x;
        break;
      case BPF_ALU:
        a = compute(BPF_OP(instruction.code), *a, operand);
        break;
      case BPF_JMP:
        at += distance(instruction, *a, operand);
        break;
      case BPF_RET:
        return BPF_RVAL(instruction.code) == BPF_A ? *a : instruction.k;
      default:
        BPF_MISCOP(instruction.code) == BPF_TAX ? x = a : a = x;
    }
  }
  // The kernel gives this verdict for a division by zero too.
  return SECCOMP_RET_KILL_THREAD;
}

bool reads_instruction_pointer(Code code) {
  return std::ranges::any_of(code, [](sock_filter instruction) {
    return instruction.code == (BPF_LD | BPF_W | BPF_ABS) &&
           instruction.k - offsetof(seccomp_data, instruction_pointer) < sizeof(std::uint64_t);
  });
}

Writer::Writer(std::span<sock_filter> room, std::uint32_t foreign) : room_(room) {
  load(offsetof(seccomp_data, arch));
  add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0));
  add(BPF_STMT(BPF_RET | BPF_K, foreign));
  load(offsetof(seccomp_data, nr));
}

// The accumulator holds the call's number before and after each rule.
void Writer::decide(std::uint32_t verdict, std::uint32_t number,
                    std::initializer_list<Condition> conditions) {
  constexpr int kConditionSize = 3;
  auto to_end = static_cast<std::uint8_t>(kConditionSize * conditions.size() + 1);
  add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, to_end));
  for (const Condition condition : conditions) {
    load(offsetof(seccomp_data, args) + condition.argument * sizeof(std::uint64_t));
    add(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, condition.mask));
    to_end -= kConditionSize;
    add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, condition.value, 0, to_end));
  }
  add(BPF_STMT(BPF_RET | BPF_K, verdict));
  if (conditions.size() != 0) load(offsetof(seccomp_data, nr));
}

void Writer::allow_all(std::initializer_list<std::uint32_t> numbers) {
  for (const std::uint32_t number : numbers) allow(number);
}

Code Writer::otherwise(std::uint32_t verdict) {
  add(BPF_STMT(BPF_RET | BPF_K, verdict));
  return room_.first(size_);
}

Code Writer::otherwise(Code next) {
  add(BPF_STMT(BPF_LD | BPF_IMM, 0));  // A program starts with that in its accumulator.
  for (const sock_filter instruction : next) add(instruction);
  return room_.first(size_);
}

}  // namespace variants::bpf
