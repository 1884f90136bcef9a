#include "mvx/view/report_command.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/view/description.h"
#include "mvx/view/escape.h"
#include "mvx/view/formats.h"
#include "mvx/view/report_file.h"
#include "mvx/view/report_parser.h"

namespace mvx {
namespace {

namespace fs = std::filesystem;

std::string error_line(const std::string& path, const std::string& cause) {
  return "cannot show \"" + view::printable(path) + "\": " + cause;
}

// Names start with the time, so the oldest comes first.
std::vector<std::string> reports_in(const fs::path& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().native().ends_with(".json")) files.push_back(entry->path().native());
  }
  if (error) throw Error(error_line(folder, error.message()));
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> findings_in(const fs::path& list, view::Collection& collection) {
  constexpr std::size_t kLargestList = std::size_t{256} << 20;
  try {
    const std::optional<std::string> text = read_file(list, kLargestList);
    if (!text) throw Error(describe_errno(errno));
    if (text->size() > kLargestList) throw Error("larger than 256 MiB");
    view::TriageList triage = view::parse_triage_list(*text);
    collection.input_count = triage.input_count;
    for (std::string& report : triage.reports) report = list.parent_path() / report;
    return triage.reports;
  } catch (const Error& error) {
    throw Error(error_line(list, error.what()));
  }
}

bool wants_colour() {
  const char* refusal = getenv("NO_COLOR");
  const char* terminal = getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || refusal[0] == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string render(const view::Collection& collection, ReportFormat format) {
  switch (format) {
    case ReportFormat::kJson:
      return view::format_json(collection);
    case ReportFormat::kHtml:
      return view::format_html(collection);
    case ReportFormat::kSarif:
      return view::format_sarif(collection);
    default:
      return view::format_text(collection, wants_colour());
  }
}

}  // namespace

view::Collection collect_reports(const fs::path& path) {
  view::Collection collection;
  collection.path = view::printable(path.native());
  // Reading it as a file will give the cause.
  std::error_code ignored;
  collection.is_folder = fs::is_directory(path, ignored);
  const fs::path list = path / "triage.json";
  const std::vector<std::string> files = fs::is_regular_file(list, ignored)
                                             ? findings_in(list, collection)
                                         : collection.is_folder ? reports_in(path)
                                                                : std::vector{path.native()};
  std::map<std::string, std::size_t> places;  // Of the groups, by their signatures.
  for (const std::string& file : files) {
    try {
      view::Report report = view::parse_report(view::read_report_file(file));
      const std::uint64_t count = report.count;
      const auto [place, is_new] = places.emplace(report.signature, collection.groups.size());
      if (is_new) collection.groups.push_back({std::move(report), {}});
      view::Group& group = collection.groups[place->second];
      group.files.push_back(file);
      group.count += count;
    } catch (const Error& error) {
      collection.errors.push_back(error_line(file, error.what()));
    }
  }
  // A triage has ranked its findings more finely than their severities do.
  if (!collection.input_count) {
    std::ranges::sort(collection.groups, {}, [](const view::Group& group) {
      return std::tuple(view::severity_of(group.report).rank, UINT64_MAX - group.count,
                        std::string_view(group.report.signature));
    });
  }
  return collection;
}

int print_about_reports(const view::Collection& collection, const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw_errno("cannot write to stdout");
  // Last, so that they do not scroll away.
  for (const std::string& error : collection.errors) say(error);
  return collection.errors.empty() ? 0 : kFailureStatus;
}

int show_reports(const fs::path& path, ReportFormat format) {
  const view::Collection collection = collect_reports(path);
  const bool has_any = collection.is_folder || collection.errors.empty();
  return print_about_reports(collection, has_any ? render(collection, format) : "");
}

}  // namespace mvx
