// Writing and running the classic BPF programs that seccomp takes.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <initializer_list>
#include <span>

#include "interpose/syscalls/table.h"

namespace variants::bpf {

using Code = std::span<const sock_filter>;

// Returns the action with its data, as the kernel would for an x86-64 call. A program that the
// kernel would not have accepted kills.
std::uint32_t run(Code code, std::uint32_t number, const interpose::syscalls::Arguments& arguments,
                  std::uint64_t site = 0);

constexpr std::uint32_t action_of(std::uint32_t verdict) {
  return verdict & SECCOMP_RET_ACTION_FULL;
}
constexpr bool lets_through(std::uint32_t verdict) {
  return action_of(verdict) == SECCOMP_RET_ALLOW || action_of(verdict) == SECCOMP_RET_LOG;
}

bool reads_instruction_pointer(Code code);

// The bits of `mask` in an int argument have this value.
struct Condition {
  std::uint32_t argument;
  std::uint32_t value;
  std::uint32_t mask = UINT32_MAX;
};

// Writes a list of rules, of which the first that matches decides.
class Writer {
 public:
  // `room` must be large enough. `foreign` is the verdict on 32-bit calls.
  Writer(std::span<sock_filter> room, std::uint32_t foreign);

  void decide(std::uint32_t verdict, std::uint32_t number,
              std::initializer_list<Condition> conditions = {});
  void allow(std::uint32_t number, std::initializer_list<Condition> conditions = {}) {
    decide(SECCOMP_RET_ALLOW, number, conditions);
  }
  void allow_all(std::initializer_list<std::uint32_t> numbers);

  // Each ends the list, and returns the whole program.
  Code otherwise(std::uint32_t verdict);
  Code otherwise(Code next);

 private:
  void add(sock_filter instruction) { room_[size_++] = instruction; }
  void load(std::uint32_t offset) { add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)); }

  std::span<sock_filter> room_;
  std::size_t size_ = 0;
};

}  // namespace variants::bpf
