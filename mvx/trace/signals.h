// Prints signals, and the structures that go with them.
#pragma once

#include <csignal>
#include <cstdint>
#include <string_view>

#include "mvx/trace/text.h"

namespace mvx::trace {

struct SignalName {
  int number;
};

Text& operator<<(Text& out, SignalName signal);
void print_signal_set(Text& out, std::uint64_t set);
void print_siginfo(Text& out, const siginfo_t& info);
void print_wait_status(Text& out, int status);

// These take the kernel's structure.
void print_sigaction(Text& out, std::string_view bytes);
void print_sigevent(Text& out, std::string_view bytes);
void print_signal_stack(Text& out, std::string_view bytes);

}  // namespace mvx::trace
