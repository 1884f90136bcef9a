#include "mvx/view/escape.h"
#include "mvx/view/formats.h"
#include "mvx/view/json_text.h"

namespace mvx::view {
namespace {

std::string json_strings(std::vector<std::string> strings) {
  for (std::string& text : strings) text = json_string(text);
  return json_array(strings);
}

}  // namespace

std::string format_json(const Collection& collection) {
  if (!collection.is_folder) return collection.groups.front().report.json + "\n";
  std::vector<std::string> groups;
  groups.reserve(collection.groups.size());
  for (const auto& [report, files] : collection.groups) {
    groups.push_back(json_object({{"signature", json_string(report.signature)},
                                  {"count", std::to_string(files.size())},
                                  {"files", json_strings(files)},
                                  {"report", report.json}}));
  }
  return json_object({{"format", "1"},
                      {"groups", json_array(groups)},
                      {"errors", json_strings(collection.errors)}}) +
         "\n";
}

}  // namespace mvx::view
