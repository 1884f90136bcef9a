// strace's lines.
#include <sys/wait.h>

#include <ctime>

#include "mvx/trace/call.h"
#include "mvx/trace/event.h"
#include "mvx/trace/signals.h"

namespace mvx::trace {
namespace {

constexpr std::size_t kResultColumn = 40;
constexpr std::int64_t kSecond = 1'000'000'000;

class Lines final : public Format {
 public:
  Lines(Text& out, const TraceOptions& options)
      : out_(out),
        is_to_file_(!options.output.empty()),
        shows_durations_(options.shows_durations),
        time_detail_(options.time_detail),
        shows_pids_(options.shows_pids) {}

  void add(const Event& event, std::string_view text) override {
    if (event.is_first && ++threads_ > 1) shows_pids_ = true;
    switch (event.type) {
      case Event::Type::kCall:
        return call(event, text);
      case Event::Type::kReturn:
        return conclude(event, text.substr(0, event.result_at), text.substr(event.result_at));
      case Event::Type::kCutOff:
        return conclude(event, event.has_outputs ? " <unfinished ...>" : "", "?");
      case Event::Type::kSignal:
        start_line(event);
        out_ << "--- " << SignalName{static_cast<int>(event.value)} << ' ' << text << " ---\n";
        return;
      case Event::Type::kEnd:
        return end(event, static_cast<int>(event.value));
    }
  }

  void finish() override { break_off(); }

 private:
  void break_off() {
    if (open_tid_ != 0) out_ << " <unfinished ...>\n";
    open_tid_ = 0;
  }

  // Returns where the line starts.
  std::size_t start_line(const Event& event) {
    break_off();
    const std::size_t start = out_.size();
    if (is_to_file_ && shows_pids_) {
      (out_ << event.tid).pad_to(start + 5);
      out_ << ' ';
    } else if (!is_to_file_ && threads_ > 1) {
      out_ << "[pid " << Padded{static_cast<std::uint64_t>(event.tid), 5, ' '} << "] ";
    }
    if (time_detail_ != 0) print_time(event.time);
    return start;
  }

  void print_time(std::int64_t time) {
    if (time_detail_ > 2) {
      print_seconds(out_, time);
    } else {
      if (const std::time_t second = time / kSecond; second != second_) {
        tm local{};
        std::strftime(clock_, sizeof clock_, "%T", localtime_r(&second, &local));
        second_ = second;
      }
      out_ << clock_;
      if (time_detail_ == 2)
        out_ << '.' << Padded{static_cast<std::uint64_t>(time % kSecond / 1000), 6};
    }
    out_ << ' ';
  }

  void call(const Event& event, std::string_view arguments) {
    const std::size_t start = start_line(event);
    print_call_name(out_, event.number);
    out_ << '(' << arguments;
    open_tid_ = event.tid;
    open_length_ = out_.size() - start;
  }

  void conclude(const Event& event, std::string_view arguments, std::string_view result) {
    if (open_tid_ != event.tid) {
      const std::size_t start = start_line(event);
      print_call_name(out_ << "<... ", event.number);
      open_length_ = (out_ << " resumed>").size() - start;
    }
    open_tid_ = 0;
    out_ << arguments << ") ";
    const std::size_t column = open_length_ + arguments.size() + 2;
    if (column < kResultColumn) out_.pad_to(out_.size() + kResultColumn - column);
    out_ << "= " << result;
    if (event.is_injected) out_ << " (INJECTED)";
    if (event.from_vdso) out_ << " (vDSO)";
    if (shows_durations_ && event.type == Event::Type::kReturn) {
      print_seconds(out_ << " <", event.duration);
      out_ << '>';
    }
    out_ << '\n';
  }

  void end(const Event& event, int status) {
    start_line(event);
    if (status == kUnknownStatus)
      out_ << "+++ killed";
    else if (WIFEXITED(status))
      out_ << "+++ exited with " << WEXITSTATUS(status);
    else
      out_ << "+++ killed by " << SignalName{WTERMSIG(status)}
           << (WCOREDUMP(status) ? " (core dumped)" : "");
    out_ << " +++\n";
    --threads_;
  }

  Text& out_;
  const bool is_to_file_;
  const bool shows_durations_;
  const int time_detail_;
  bool shows_pids_;
  int threads_ = 0;
  // The thread whose line waits for its result. The line's start may have left `out_`.
  pid_t open_tid_ = 0;
  std::size_t open_length_ = 0;
  std::time_t second_ = -1;
  char clock_[16] = {};
};

}  // namespace

std::unique_ptr<Format> make_lines(Text& out, const TraceOptions& options) {
  return std::make_unique<Lines>(out, options);
}

}  // namespace mvx::trace
