#include "mvx/view/json_text.h"

#include "mvx/view/escape.h"

namespace mvx::view {
namespace {

std::string enclose(char open, const std::vector<std::string>& items, char close) {
  std::string json(1, open);
  for (const std::string& item : items) {
    json += json.size() == 1 ? "\n  " : ",\n  ";
    for (const char c : item) {
      json += c;
      if (c == '\n') json += "  ";
    }
  }
  if (!items.empty()) json += '\n';
  return json + close;
}

}  // namespace

std::string json_object(std::initializer_list<Member> members) {
  std::vector<std::string> items;
  for (const auto& [key, json] : members) {
    if (!json.empty()) items.push_back(json_string(key) + ": " + json);
  }
  return enclose('{', items, '}');
}

std::string json_array(const std::vector<std::string>& items) { return enclose('[', items, ']'); }

}  // namespace mvx::view
