// A report is refused with one line, or can be shown in every format.
#include <nlohmann/json.hpp>

#include "mvx/base/error.h"
#include "mvx/view/formats.h"
#include "mvx/view/report_file.h"
#include "mvx/view/report_parser.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {

void fuzz(std::string_view input) {
  view::Collection collection;
  try {
    collection.groups.push_back(
        {view::parse_report(view::read_report_file(InputFile(input).path())), {"input.json"}});
  } catch (const Error& error) {
    require(is_plain_line(error.what()));
    return;
  }
  collection.is_folder = input.size() % 2 == 0;
  require(view::format_text(collection, false).find('\x1b') == std::string::npos);
  view::format_text(collection, true);
  require(view::format_html(collection).find("<script") == std::string::npos);
  require(nlohmann::json::accept(view::format_json(collection)));
  require(nlohmann::json::accept(view::format_sarif(collection)));
}

}  // namespace mvx::fuzzing
