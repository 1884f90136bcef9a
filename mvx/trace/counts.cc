// -c: how often each call was made, and how long it took.
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

#include "mvx/trace/call.h"
#include "mvx/trace/event.h"

namespace mvx::trace {
namespace {

constexpr std::string_view kHeading =
    "% time     seconds  usecs/call     calls    errors syscall\n";
constexpr std::string_view kRule =
    "------ ----------- ----------- --------- --------- ----------------\n";

struct Totals {
  std::uint64_t number = 0;
  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  std::int64_t time = 0;

  void add(const Event& event) {
    ++calls;
    errors += is_error(event.value) ? 1 : 0;
    time += std::max<std::int64_t>(event.duration, 0);
  }
};

class Counts final : public Format {
 public:
  Counts(Text& out, bool as_json) : out_(out), as_json_(as_json) {}

  void add(const Event& event, std::string_view /*text*/) override {
    if (event.type != Event::Type::kReturn) return;
    by_call_.try_emplace(event.number, Totals{event.number}).first->second.add(event);
    total_.add(event);
  }

  void finish() override {
    std::vector<Totals> rows;
    rows.reserve(by_call_.size());
    for (const auto& [number, totals] : by_call_) rows.push_back(totals);
    std::ranges::sort(rows, std::greater{}, &Totals::time);
    if (as_json_) {
      for (const Totals& row : rows) print_object(row);
    } else if (!rows.empty()) {
      print_table(rows);
    }
  }

 private:
  void print_object(const Totals& row) {
    print_call_name(out_ << R"({"call":")", row.number);
    out_ << R"(","calls":)" << row.calls << R"(,"errors":)" << row.errors << R"(,"seconds":)";
    print_seconds(out_, row.time);
    out_ << "}\n";
  }

  void print_table(const std::vector<Totals>& rows) {
    out_ << kHeading << kRule;
    for (const Totals& row : rows) {
      print_figures(row);
      print_call_name(out_, row.number);
      out_ << '\n';
    }
    out_ << kRule;
    print_figures(total_);
    out_ << "total\n";
  }

  void print_figures(const Totals& row) {
    const auto time = static_cast<double>(row.time);
    const auto all = static_cast<double>(std::max<std::int64_t>(total_.time, 1));
    char text[128];
    // With a precision of 0, no errors print as nothing.
    std::snprintf(text, sizeof text, "%6.2f %11.6f %11lu %9lu %9.0lu ", 100 * time / all,
                  time / 1e9, row.time / 1000 / row.calls, row.calls, row.errors);
    out_ << text;
  }

  Text& out_;
  const bool as_json_;
  std::map<std::uint64_t, Totals> by_call_;
  Totals total_;
};

}  // namespace

std::unique_ptr<Format> make_counts(Text& out, bool as_json) {
  return std::make_unique<Counts>(out, as_json);
}

}  // namespace mvx::trace
