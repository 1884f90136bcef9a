// The JSON that mvx writes.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace mvx {

using Json = nlohmann::ordered_json;

inline std::string to_text(const Json& value) {
  return value.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace mvx
