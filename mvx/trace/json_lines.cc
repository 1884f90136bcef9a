// --json: an object on a line for each finished call, each signal and each end of a thread.
#include <sys/wait.h>

#include <map>

#include "mvx/trace/call.h"
#include "mvx/trace/event.h"
#include "mvx/trace/signals.h"

namespace mvx::trace {
namespace {

class JsonLines final : public Format {
 public:
  explicit JsonLines(Text& out) : out_(out) {}

  void add(const Event& event, std::string_view text) override {
    if (event.type == Event::Type::kCall) {
      Text& arguments = arguments_[event.tid];
      arguments.clear();
      arguments << text;
      return;
    }
    out_ << R"({"pid":)" << event.pid << R"(,"tid":)" << event.tid << R"(,"time":)";
    print_seconds(out_, event.time - event.duration);
    if (event.type == Event::Type::kSignal) {
      // A text is printable ASCII, for which C's quoting is also JSON's.
      out_ << R"(,"signal":")" << SignalName{static_cast<int>(event.value)} << R"(","info":)"
           << Quoted{text};
    } else if (event.type == Event::Type::kEnd) {
      end(static_cast<int>(event.value));
      arguments_.erase(event.tid);
    } else {
      call(event, text.substr(0, event.result_at));
    }
    out_ << "}\n";
  }

 private:
  void call(const Event& event, std::string_view outputs) {
    print_call_name(out_ << R"(,"call":")", event.number);
    out_ << R"(","arguments":[)";
    Separator comma(",");
    for (std::string_view rest = (arguments_[event.tid] << outputs).view(); !rest.empty();) {
      const std::string_view argument = rest.substr(0, rest.find(kJsonSeparator));
      out_ << comma << Quoted{argument};
      rest.remove_prefix(std::min(rest.size(), argument.size() + kJsonSeparator.size()));
    }
    out_ << R"(],"result":)";
    if (event.type == Event::Type::kCutOff) {
      out_ << "null";
      return;
    }
    if (is_error(event.value)) {
      print_error_name(out_ << R"(-1,"error":")", static_cast<int>(-event.value));
      out_ << '"';
    } else {
      out_ << event.value;
    }
    print_seconds(out_ << R"(,"duration":)", event.duration);
    if (event.is_injected) out_ << R"(,"injected":true)";
    if (event.from_vdso) out_ << R"(,"vdso":true)";
  }

  void end(int status) {
    if (status == kUnknownStatus)
      out_ << R"(,"killed":null)";
    else if (WIFEXITED(status))
      out_ << R"(,"exited":)" << WEXITSTATUS(status);
    else
      out_ << R"(,"killed":")" << SignalName{WTERMSIG(status)} << '"';
  }

  Text& out_;
  std::map<pid_t, Text> arguments_;  // Of each thread's current call.
};

}  // namespace

std::unique_ptr<Format> make_json_lines(Text& out) { return std::make_unique<JsonLines>(out); }

}  // namespace mvx::trace
