#include "mvx/suggest/suggest_command.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "mvx/base/text.h"
#include "mvx/rules/rules_file.h"
#include "mvx/suggest/data_rules.h"
#include "mvx/view/report_file.h"

namespace mvx::suggest {
namespace {

// All the reports with one signature.
struct Difference {
  Json first;
  std::uint64_t count = 0;
  std::optional<Stream> stream{};  // If it is in data.
  std::vector<Sample> samples{};
};

struct Entry {
  std::string rule;
  bool is_on;
  std::string subject;
  std::vector<std::string> remarks;  // The example, and anything else to know.
  std::uint64_t count;
  std::string policy;  // For a file: the rule that would ignore all of it.
};

// A report of format 1 may have only its excerpts.
void add_excerpts(Difference& difference, const Json& report) {
  const auto bytes_of_side = [&](const char* side) {
    return hex_to_bytes(report.at(side).at("excerpt").at("hex").get<std::string>()).value_or("");
  };
  if (!report.value("rule", "").starts_with("[[substitute]]")) return;
  difference.stream.emplace();
  if (const auto sample = Sample::of(bytes_of_side("leader"), bytes_of_side("follower")))
    difference.samples.push_back(*sample);
}

void add_report(Difference& difference, const Json& report) {
  if (report.contains("stream")) {
    difference.stream = Stream::from_json(report.at("stream"));
    for (const Json& sample : report.at("samples"))
      difference.samples.push_back(Sample::from_json(sample));
  } else {
    add_excerpts(difference, report);
  }
  // The text goes into the output, so it must be what it claims to be.
  if (!difference.stream) parse_rules(report.value("rule", ""), "its rule");
  if (difference.count == 0) difference.first = report;
  difference.count += std::max(report.value("count", 1UL), 1UL);
}

std::vector<Difference> read_differences(view::Collection& reports) {
  std::vector<Difference> differences;
  for (const view::Group& group : reports.groups) {
    // A signature of a run without `--on-divergence continue` names only the code that has written.
    std::map<std::string, Difference> by_rule;
    for (const std::string& file : group.files) {
      try {
        const Json report = Json::parse(view::read_report_file(file));
        add_report(by_rule[report.contains("count") ? "" : report.value("rule", "")], report);
      } catch (const std::exception& error) {
        reports.errors.push_back(
            fmt::format("cannot use {}: {}", quote(file), printable(error.what())));
      }
    }
    for (auto& [rule, difference] : by_rule) {
      if (difference.count != 0) differences.push_back(std::move(difference));
    }
  }
  return differences;
}

// 15.18 could be a price, but not if the builds also differ in 15.18-0+deb12u1.
void recognise_short_versions(std::vector<Difference>& differences) {
  std::set<std::pair<std::string, std::string>> starts;
  const auto start_of = [](const std::string& version) {
    return version.substr(0, version.find_first_of("-+~"));
  };
  for (const Difference& difference : differences) {
    for (const Sample& sample : difference.samples) {
      if (find_cause(sample, {}) == Cause::kVersion)
        starts.emplace(start_of(sample.leaders), start_of(sample.followers));
    }
  }
  for (Difference& difference : differences) {
    for (Sample& sample : difference.samples)
      sample.starts_known_version = starts.contains({sample.leaders, sample.followers});
  }
}

std::vector<std::string> example_of(const Sample& sample) {
  constexpr std::size_t kContext = 24;
  constexpr std::size_t kLongest = 60;
  const auto show = [&](const std::string& value) {
    return quote(
        sample.before.substr(sample.before.size() - std::min(sample.before.size(), kContext)) +
        value.substr(0, kLongest) + (value.size() > kLongest ? "..." : "") +
        sample.after.substr(0, kContext / 2));
  };
  return {"the leader wrote   " + show(sample.leaders),
          "the follower wrote " + show(sample.followers)};
}

void add_data_entries(std::vector<Entry>& entries, const Difference& difference,
                      const Stream& stream) {
  const bool leaks = difference.first.value("hint", "") == "address-leak";
  for (const auto& [rule, cause] : suggest_for_data(stream, difference.samples)) {
    const std::vector<protocol::Rule> parsed = parse_rules(rule, "a suggested rule").rules;
    auto example = std::ranges::find_if(difference.samples, [&](const Sample& sample) {
      return Episode::of(sample).is_covered_by(parsed, stream);
    });
    if (example == difference.samples.end()) example = difference.samples.begin();
    std::string subject(leaks ? "what looks like an address"
                        : stream.is_file() && cause == Cause::kUnknown ? "other contents"
                                                                       : name_of(cause));
    if (stream.is_file()) subject += " in " + quote(stream.name);
    entries.push_back({rule, cause != Cause::kUnknown && !leaks, subject,
                       example != difference.samples.end()
                           ? example_of(*example)
                           : std::vector{printable(difference.first.value("message", ""))},
                       difference.count, stream.is_file() ? suggest_policy(stream) : ""});
  }
}

Entry entry_for_call(const Difference& difference) {
  const Json& report = difference.first;
  const std::string rule = report.value("rule", "");
  const bool is_harmless = report.value("rule_is_harmless", false);
  std::vector<std::string> remarks;
  for (const char* side : {"leader", "follower"}) {
    const std::string call = report.value(side, Json::object()).value("decoded", "");
    if (!call.empty()) remarks.push_back(fmt::format("the {} called {}", side, printable(call)));
  }
  if (rule.empty()) remarks = {printable(report.value("message", ""))};
  return {rule,
          is_harmless && !rule.empty(),
          rule.empty()  ? "a divergence of the kind " + printable(report.value("kind", ""))
          : is_harmless ? "a call that changes nothing outside the program"
                        : "a call that others may notice",
          remarks,
          difference.count,
          ""};
}

// A rule that is right for one difference may be wide enough for a changed answer elsewhere.
void switch_off_what_hides(std::vector<Entry>& entries,
                           const std::vector<Difference>& differences) {
  for (Entry& entry : entries) {
    if (!entry.is_on) continue;
    const std::vector<protocol::Rule> rules = parse_rules(entry.rule, "a suggested rule").rules;
    for (const Difference& difference : differences) {
      for (const Sample& sample : difference.samples) {
        const Stream stream = difference.stream.value_or(Stream{});
        if (!entry.is_on || find_cause(sample, stream) != Cause::kUnknown ||
            !Episode::of(sample).is_covered_by(rules, stream))
          continue;
        entry.is_on = false;
        entry.remarks.emplace_back("The rule would also hide this:");
        std::ranges::copy(example_of(sample), std::back_inserter(entry.remarks));
      }
    }
  }
}

// Files of one type that differ in one way, such as a database's tables, get one rule. That also
// covers those which are yet to be made.
void widen_to_types(std::vector<Difference>& differences) {
  std::map<std::string, std::vector<Stream*>> by_type;
  for (Difference& difference : differences) {
    if (!difference.stream || !difference.stream->is_file()) continue;
    const std::string type = std::filesystem::path(difference.stream->name).extension();
    const bool needs_policy =
        suggest_for_data(*difference.stream, difference.samples).front().rule ==
        suggest_policy(*difference.stream);
    if (!type.empty() && needs_policy) by_type[type].push_back(&*difference.stream);
  }
  for (const auto& [type, streams] : by_type) {
    const auto is_other = [name = streams.front()->name](const Stream* stream) {
      return stream->name != name;
    };
    if (std::ranges::none_of(streams, is_other)) continue;
    for (Stream* stream : streams) stream->name = "*" + type;
  }
}

// One decision about a file is easier than one about each of its lines.
void widen_to_policies(std::vector<Entry>& entries) {
  constexpr std::ptrdiff_t kMostRulesForFile = 2;
  std::map<std::string, std::ptrdiff_t> counts;
  for (const Entry& entry : entries) counts[entry.policy] += entry.is_on ? 0 : 1;
  for (Entry& entry : entries) {
    if (!entry.is_on && !entry.policy.empty() && counts[entry.policy] > kMostRulesForFile)
      entry.rule = entry.policy;
  }
}

std::vector<Entry> merge_equal_rules(const std::vector<Entry>& entries) {
  constexpr std::size_t kMostRemarks = 12;
  std::vector<Entry> merged;
  for (const Entry& entry : entries) {
    const auto same = std::ranges::find(merged, entry.rule, &Entry::rule);
    if (same == merged.end() || entry.rule.empty()) {
      merged.push_back(entry);
      continue;
    }
    same->count += entry.count;
    same->is_on = same->is_on && entry.is_on;
    if (!entry.is_on && same->remarks.size() < kMostRemarks && same->remarks != entry.remarks)
      std::ranges::copy(entry.remarks, std::back_inserter(same->remarks));
  }
  return merged;
}

std::string spell(const Entry& entry) {
  std::string text = fmt::format("\n# {} {}: {}.\n", entry.count,
                                 entry.count == 1 ? "time" : "times", entry.subject);
  for (const std::string& remark : entry.remarks) text += "#   " + remark + "\n";
  if (entry.rule.empty()) return text + "# No rule can cover it.\n";
  for (const auto part : std::views::split(entry.rule, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (!line.empty()) text += (entry.is_on ? "" : "# ") + printable(line) + "\n";
  }
  return text;
}

}  // namespace

std::string suggest_rules(view::Collection& reports) {
  std::vector<Difference> differences = read_differences(reports);
  recognise_short_versions(differences);
  widen_to_types(differences);
  std::vector<Entry> entries;
  for (const Difference& difference : differences) {
    difference.stream ? add_data_entries(entries, difference, *difference.stream)
                      : entries.push_back(entry_for_call(difference));
  }
  switch_off_what_hides(entries, differences);
  widen_to_policies(entries);
  entries = merge_equal_rules(entries);

  std::string harmless;
  std::string doubtful;
  std::size_t rule_count = 0;
  for (Entry& entry : entries) {
    if (entry.is_on) rule_count += parse_rules(entry.rule, "a suggested rule").rules.size();
    if (entry.is_on && rule_count > protocol::kMaxRules) {
      entry.is_on = false;
      entry.remarks.push_back(fmt::format("A file may have only {} rules.", protocol::kMaxRules));
    }
    (entry.is_on ? harmless : doubtful) += spell(entry);
  }
  if (entries.empty()) return "# The reports hold no difference.\n";
  return fmt::format(
      "format = 1\n{}{}{}{}",
      harmless.empty() ? "" : "\n## These are differences that an update is bound to bring.\n",
      harmless,
      doubtful.empty()
          ? ""
          : "\n## These are for you to decide. Uncomment a rule if its difference is harmless.\n",
      doubtful);
}

}  // namespace mvx::suggest
