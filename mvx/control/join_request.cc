#include "mvx/control/join_request.h"

namespace mvx {

Json JoinRequest::to_json() const {
  Json json = {{"command", "join"}, {"rules", rules}, {"timeout", timeout}};
  if (!build) return json;
  json["build"] = {{"command", build->command},
                   {"variables", build->variables},
                   {"path", build->path},
                   {"device", build->files.replaced.device},
                   {"inode", build->files.replaced.inode},
                   {"replacement", build->files.replacement.data()}};
  return json;
}

JoinRequest JoinRequest::from_json(const Json& json) {
  JoinRequest request{std::nullopt, json.at("rules"), json.at("timeout")};
  if (!json.contains("build")) return request;
  const Json& given = json.at("build");
  Build& build =
      request.build.emplace(Build{given.at("command"), given.at("variables"), given.at("path")});
  build.files.has_own_program = !build.command.empty();
  build.files.replaced = {given.at("device"), given.at("inode")};
  given.at("replacement")
      .get<std::string>()
      .copy(build.files.replacement.data(), build.files.replacement.size() - 1);
  return request;
}

}  // namespace mvx
