#include "mvx/trace/signals.h"

#include <sys/wait.h>

#include <bit>
#include <span>

#include "mvx/base/text.h"
#include "mvx/trace/names.h"

namespace mvx::trace {
namespace {

// The kernel's. libc keeps the first two for itself.
constexpr int kFirstRealTime = 32;
constexpr int kLastSignal = 64;
constexpr std::uint64_t kHasRestorer = 0x4000000;

void print_abbreviation(Text& out, int signal) {
  if (signal == kFirstRealTime)
    out << "RTMIN";
  else if (signal > kFirstRealTime)
    out << "RT_" << signal - kFirstRealTime;
  else
    out << (signal == SIGIO ? "IO" : sigabbrev_np(signal));
}

// From 1 up.
std::span<const char* const> codes_of(int signal) {
  static constexpr const char* kChild[] = {"CLD_EXITED",  "CLD_KILLED",  "CLD_DUMPED",
                                           "CLD_TRAPPED", "CLD_STOPPED", "CLD_CONTINUED"};
  static constexpr const char* kSegv[] = {"SEGV_MAPERR", "SEGV_ACCERR"};
  static constexpr const char* kBus[] = {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR"};
  static constexpr const char* kIll[] = {"ILL_ILLOPC", "ILL_ILLOPN"};
  static constexpr const char* kFpe[] = {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF",
                                         "FPE_FLTUND", "FPE_FLTRES", "FPE_FLTINV"};
  static constexpr const char* kTrap[] = {"TRAP_BRKPT", "TRAP_TRACE"};
  static constexpr const char* kPoll[] = {"POLL_IN",  "POLL_OUT", "POLL_MSG",
                                          "POLL_ERR", "POLL_PRI", "POLL_HUP"};
  // clang-format off
  switch (signal) {
    case SIGCHLD: return kChild;
    case SIGSEGV: return kSegv;
    case SIGBUS: return kBus;
    case SIGILL: return kIll;
    case SIGFPE: return kFpe;
    case SIGTRAP: return kTrap;
    case SIGIO: return kPoll;
    default: return {};
  }
  // clang-format on
}

void print_code(Text& out, int signal, int code) {
  // From 0 down.
  static constexpr const char* kSenders[] = {"SI_USER",    "SI_QUEUE", "SI_TIMER", "SI_MESGQ",
                                             "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL"};
  const std::span own = codes_of(signal);
  if (code == SI_KERNEL)
    out << "SI_KERNEL";
  else if (code <= 0 && code > -std::ssize(kSenders))
    out << kSenders[-code];
  else if (code > 0 && code <= std::ssize(own))
    out << own[code - 1];
  else
    out << Hex{static_cast<std::uint32_t>(code)};
}

void print_ticks(Text& out, std::uint64_t ticks) {
  out << ticks;
  if (ticks != 0) out << " /* " << ticks / 100 << '.' << Padded{ticks % 100, 2} << " s */";
}

void print_sender(Text& out, const siginfo_t& info) {
  out << ", si_pid=" << info.si_pid << ", si_uid=" << info.si_uid;
}

Pointer pointer(const void* address) { return {reinterpret_cast<std::uint64_t>(address)}; }

}  // namespace

Text& operator<<(Text& out, SignalName signal) {
  if (signal.number < 1 || signal.number > kLastSignal) return out << signal.number;
  print_abbreviation(out << "SIG", signal.number);
  return out;
}

void print_signal_set(Text& out, std::uint64_t set) {
  if (std::popcount(set) >= kLastSignal * 2 / 3) {
    out << '~';
    set = ~set;
  }
  out << '[';
  for (Separator space(" "); set != 0; set &= set - 1)
    print_abbreviation(out << space, std::countr_zero(set) + 1);
  out << ']';
}

void print_siginfo(Text& out, const siginfo_t& info) {
  if (info.si_signo == 0) {
    out << "{}";
    return;
  }
  print_code(out << "{si_signo=" << SignalName{info.si_signo} << ", si_code=", info.si_signo,
             info.si_code);
  if (info.si_code == SI_USER || info.si_code == SI_TKILL) {
    print_sender(out, info);
  } else if (info.si_code < 0) {
    if (info.si_code == SI_TIMER)
      out << ", si_timerid=" << Hex{static_cast<std::uint32_t>(info.si_timerid)}
          << ", si_overrun=" << info.si_overrun;
    else
      print_sender(out, info);
    if (info.si_code == SI_TIMER || info.si_ptr != nullptr)
      out << ", si_int=" << info.si_int << ", si_ptr=" << pointer(info.si_ptr);
  } else if (info.si_signo == SIGCHLD) {
    print_sender(out, info);
    out << ", si_status=";
    if (info.si_code == CLD_EXITED)
      out << info.si_status;
    else
      out << SignalName{info.si_status};
    print_ticks(out << ", si_utime=", info.si_utime);
    print_ticks(out << ", si_stime=", info.si_stime);
  } else if (info.si_signo == SIGIO) {
    if (info.si_code != SI_KERNEL) out << ", si_band=" << info.si_band << ", si_fd=" << info.si_fd;
  } else if (!codes_of(info.si_signo).empty()) {
    out << ", si_addr=" << pointer(info.si_addr);
  }
  out << '}';
}

void print_wait_status(Text& out, int status) {
  if (WIFEXITED(status))
    out << "[{WIFEXITED(s) && WEXITSTATUS(s) == " << WEXITSTATUS(status);
  else if (WIFSIGNALED(status))
    out << "[{WIFSIGNALED(s) && WTERMSIG(s) == " << SignalName{WTERMSIG(status)}
        << (WCOREDUMP(status) ? " && WCOREDUMP(s)" : "");
  else if (WIFSTOPPED(status))
    out << "[{WIFSTOPPED(s) && WSTOPSIG(s) == " << SignalName{WSTOPSIG(status)};
  else
    out << "[{WIFCONTINUED(s)";
  out << "}]";
}

void print_sigaction(Text& out, std::string_view bytes) {
  struct Action {
    std::uint64_t handler, flags, restorer, mask;
  };
  const auto action = value_in<Action>(bytes);
  out << "{sa_handler=";
  if (action.handler <= 1)
    out << (action.handler == 0 ? "SIG_DFL" : "SIG_IGN");
  else
    out << Hex{action.handler};
  print_signal_set(out << ", sa_mask=", action.mask);
  out << ", sa_flags=" << Named{kActionFlagNames, action.flags};
  // libc widens the flags from an int, so SA_RESETHAND fills the upper half.
  if (action.flags > UINT32_MAX) out << '|' << Hex{action.flags >> 32 << 32};
  if ((action.flags & kHasRestorer) != 0) out << ", sa_restorer=" << Pointer{action.restorer};
  out << '}';
}

void print_sigevent(Text& out, std::string_view bytes) {
  const auto event = value_in<sigevent>(bytes);
  out << '{';
  if (event.sigev_value.sival_ptr != nullptr)
    out << "sigev_value={sival_int=" << event.sigev_value.sival_int
        << ", sival_ptr=" << pointer(event.sigev_value.sival_ptr) << "}, ";
  out << "sigev_signo=" << SignalName{event.sigev_signo}
      << ", sigev_notify=" << Named{kNotificationNames, static_cast<unsigned>(event.sigev_notify)}
      << '}';
}

void print_signal_stack(Text& out, std::string_view bytes) {
  const auto stack = value_in<stack_t>(bytes);
  out << "{ss_sp=" << pointer(stack.ss_sp)
      << ", ss_flags=" << Named{kStackFlagNames, static_cast<unsigned>(stack.ss_flags)}
      << ", ss_size=" << stack.ss_size << '}';
}

}  // namespace mvx::trace
