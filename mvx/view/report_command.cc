#include "mvx/view/report_command.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>

#include "mvx/base/error.h"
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
std::set<std::string> reports_in(const fs::path& folder) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().native().ends_with(".json")) files.insert(entry->path().native());
  }
  if (error) throw Error(error_line(folder, error.message()));
  return files;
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
  std::map<std::string, view::Group> by_signature;
  for (const std::string& file :
       collection.is_folder ? reports_in(path) : std::set{path.native()}) {
    try {
      view::Report report = view::parse_report(view::read_report_file(file));
      const std::uint64_t count = report.count;
      view::Group& group = by_signature[report.signature];
      if (group.files.empty()) group.report = std::move(report);
      group.files.push_back(file);
      group.count += count;
    } catch (const Error& error) {
      collection.errors.push_back(error_line(file, error.what()));
    }
  }
  std::multimap<std::size_t, view::Group*, std::greater<>> by_count;
  for (auto& [signature, group] : by_signature) by_count.emplace(group.count, &group);
  for (const auto& [count, group] : by_count) collection.groups.push_back(std::move(*group));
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
