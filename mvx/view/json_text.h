// Puts JSON together from parts that are JSON already. The library takes far longer to compile.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace mvx::view {

struct Member {
  std::string_view key;
  // If this is empty, the member is left out.
  std::string json;
};

std::string json_object(std::initializer_list<Member> members);
std::string json_array(const std::vector<std::string>& items);

}  // namespace mvx::view
