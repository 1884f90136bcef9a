#include "mvx/control/join_request.h"

namespace mvx {

Json JoinRequest::to_json() const {
  Json json = {{"command", "join"}, {"rules", rules}, {"timeout", timeout}, {"at_exec", at_exec}};
  if (!build) return json;
  json["build"] = {{"command", build->command},   {"variables", build->variables},
                   {"path", build->path},         {"overlay", build->overlay},
                   {"replaced", build->replaced}, {"replacement", build->replacement}};
  return json;
}

JoinRequest JoinRequest::from_json(const Json& json) {
  JoinRequest request{std::nullopt, json.at("rules"), json.at("timeout"), json.at("at_exec")};
  if (!json.contains("build")) return request;
  const Json& given = json.at("build");
  request.build = {given.at("command"),          given.at("variables"), given.at("path"),
                   !given.at("command").empty(), given.at("overlay"),   given.at("replaced"),
                   given.at("replacement")};
  return request;
}

}  // namespace mvx
