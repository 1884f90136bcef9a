#include "mvx/trace/filter.h"

#include "mvx/base/error.h"
#include "mvx/trace/call_sets.h"

namespace mvx::trace {
namespace {

void add_word(Filter& filter, std::string_view word) {
  const bool is_counter = word == "rdtsc" || word == "rdtscp";
  if (is_counter || word == "all") filter.has_counter = true;
  if (!is_counter && word != "none") filter.calls |= calls_named(word, Grouping::kAsStrace);
}

Filter parse_expression(std::string_view list) {
  if (const std::size_t equals = list.find('='); equals != std::string_view::npos) {
    const std::string_view qualifier = list.substr(0, equals);
    if (qualifier != "trace" && qualifier != "t")
      throw Error("-e takes only trace=, not " + quote(list.substr(0, equals + 1)));
    list.remove_prefix(equals + 1);
  }
  const bool is_negated = list.starts_with('!');
  if (is_negated) list.remove_prefix(1);
  Filter filter;
  for (std::size_t comma = 0; comma != std::string_view::npos; list.remove_prefix(comma + 1)) {
    comma = list.find(',');
    add_word(filter, list.substr(0, comma));
  }
  return is_negated ? Filter{~filter.calls, !filter.has_counter} : filter;
}

}  // namespace

Filter parse_filter(std::span<const std::string> expressions) {
  if (expressions.empty()) return parse_expression("all");
  Filter all;
  for (const std::string& expression : expressions) {
    const Filter filter = parse_expression(expression);
    all.calls |= filter.calls;
    all.has_counter |= filter.has_counter;
  }
  return all;
}

}  // namespace mvx::trace
