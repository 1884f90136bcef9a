#include "mvx/flow/policy_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "interpose/syscalls/table.h"
#include "mvx/base/file.h"
#include "mvx/base/text.h"
#include "variants/protocol/tools.h"

namespace mvx::flow {
namespace {

namespace fs = std::filesystem;

// Its objects keep their keys sorted, and stay fast however many a file has.
using Node = nlohmann::json;

constexpr std::uint64_t kFormat = 1;
constexpr std::string_view kNameless = "syscall_";
constexpr std::string_view kGenerated = "generated";

[[noreturn]] void damaged(std::string_view cause) { throw Error("it is damaged: {}", cause); }

void check_size(std::size_t size) {
  if (size > kMaxPolicySize)
    throw Error("it is larger than the limit of {} MiB", kMaxPolicySize >> 20);
}

const Node::object_t& object_of(const Node& node, std::string_view name) {
  if (!node.is_object()) damaged(excerpt(name) + " is not an object");
  return node.get_ref<const Node::object_t&>();
}

const Node::array_t& list_of(const Node& node, std::string_view name) {
  if (!node.is_array()) damaged(excerpt(name) + " is not a list");
  return node.get_ref<const Node::array_t&>();
}

const std::string& string_of(const Node& node, std::string_view name) {
  if (!node.is_string()) damaged(excerpt(name) + " has a value that is not a string");
  return node.get_ref<const std::string&>();
}

const Node::object_t& section(const Node& parent, const char* name) {
  const auto found = parent.find(name);
  if (found == parent.end()) damaged(quote(name) + " is missing");
  return object_of(*found, name);
}

template <typename Number>
std::optional<Number> number_after(std::string_view prefix, const std::string& text, int base) {
  return text.starts_with(prefix) ? parse_number<Number>(text.substr(prefix.size()), base)
                                  : std::nullopt;
}

std::uint32_t parse_call(std::string_view name) {
  if (const auto* call = interpose::syscalls::find_syscall_named(name)) return call->number;
  const auto number = number_after<std::uint32_t>(kNameless, lower_case(name), 10);
  if (!number || number > protocol::kOtherCall) damaged("there is no system call " + excerpt(name));
  return *number;
}

std::uint32_t parse_state(std::string_view name) {
  for (const std::uint32_t state : {protocol::kProgramStart, protocol::kHandlerStart}) {
    if (lower_case(name) == state_name(state)) return state;
  }
  return parse_call(name);
}

BuildId parse_build(std::string_view text) {
  BuildId build = lower_case(text);
  if (build.empty() || build.find_first_not_of("0123456789abcdef") != BuildId::npos)
    damaged(excerpt(text) + " is not a build id");
  return build;
}

BuildId parse_listed_build(std::string_view text, const Policy& policy) {
  BuildId build = parse_build(text);
  if (!policy.paths.contains(build)) damaged(excerpt(text) + " is not among the \"builds\"");
  return build;
}

std::uint64_t parse_offset(std::string_view text) {
  if (const auto offset = number_after<std::uint64_t>("0x", lower_case(text), 16)) return *offset;
  damaged(excerpt(text) + " is not an offset such as \"0x1f\"");
}

void parse_executable(const Node& node, const Policy& policy, Executable& executable) {
  for (const auto& [name, calls] : section(node, "transitions")) {
    const std::uint32_t state = parse_state(name);
    for (const Node& call : list_of(calls, name))
      executable.transitions.emplace(state, parse_call(string_of(call, name)));
  }
  for (const auto& [name, builds] : section(node, "sites")) {
    const std::uint32_t call = parse_call(name);
    for (const auto& [id, offsets] : object_of(builds, name)) {
      const BuildId build = lower_case(id) == kGenerated ? "" : parse_listed_build(id, policy);
      for (const Node& offset : list_of(offsets, id))
        executable.sites.insert({call, build, parse_offset(string_of(offset, id))});
    }
  }
  if (!node.contains("widened")) return;
  for (const auto& [cause, places] : section(node, "widened")) {
    for (const Node& place : list_of(places, cause))
      executable.widenings.insert({string_of(place, cause), cause});
  }
}

Node parse_json(std::string_view text) {
  // The parser would take it for the end.
  if (text.find('\0') != std::string_view::npos)
    throw Error("it is not JSON in UTF-8: it has a zero byte");
  try {
    return Node::parse(text);
  } catch (const Node::parse_error& error) {
    if (error.byte > text.size()) damaged("it ends too early");
    damaged(fmt::format("line {} is not valid JSON",
                        1 + std::ranges::count(text.substr(0, error.byte - 1), '\n')));
  } catch (const Node::out_of_range&) {
    damaged("a number is too large");
  }
}

std::string read_text(const fs::path& path) {
  std::optional<std::string> text = read_file(path, kMaxPolicySize);
  if (!text) throw Error(describe_errno(errno));
  return std::move(*text);
}

void must(bool succeeded) {
  if (!succeeded) throw Error(describe_errno(errno));
}

// The caller holds the lock, so a draft that is there already is left from a crash.
void replace_file(const fs::path& path, std::string_view text, const struct stat* old) {
  const fs::path draft = path.parent_path() / ("." + path.filename().string() + ".mvx-draft");
  unlink(draft.c_str());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  must(file.valid());
  if ((old == nullptr || fchmod(file.get(), old->st_mode & ACCESSPERMS) == 0) &&
      write_fully(file.get(), text) && fsync(file.get()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return;
  }
  const int error = errno;
  unlink(draft.c_str());
  throw Error(describe_errno(error));
}

void extend(const fs::path& given, const Policy& learned) {
  std::error_code error;
  const fs::path path = fs::weakly_canonical(fs::path(".") / given, error);
  if (error) throw Error(error.message());
  // The file itself cannot carry the lock: it may not exist yet, and it is replaced.
  const Descriptor folder(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  must(folder.valid());
  while (flock(folder.get(), LOCK_EX) != 0) must(errno == EINTR);

  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  must(exists || errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode)) throw Error("it is not a regular file");
  Policy policy = old.st_size > 0 ? parse_policy(read_text(path)) : Policy{};
  merge(policy, learned);
  const std::string text = policy_text(policy);
  check_size(text.size());
  replace_file(path, text, exists ? &old : nullptr);
}

}  // namespace

void merge(Policy& policy, const Policy& addition) {
  for (const auto& [build, path] : addition.paths) policy.paths[build] = path;
  for (const auto& [build, more] : addition.executables) {
    Executable& executable = policy.executables[build];
    executable.transitions.insert(more.transitions.begin(), more.transitions.end());
    executable.sites.insert(more.sites.begin(), more.sites.end());
    executable.widenings.insert(more.widenings.begin(), more.widenings.end());
  }
}

std::string state_name(std::uint32_t state) {
  if (state == protocol::kProgramStart) return "start";
  if (state == protocol::kHandlerStart) return "signal";
  const std::string name = interpose::syscalls::find_syscall(state).name;
  return name.empty() ? fmt::format("{}{}", kNameless, state) : name;
}

Policy parse_policy(std::string_view text) {
  check_size(text.size());
  if (text.empty()) throw Error("it is empty");
  const Node root = parse_json(text);
  const auto format = root.find("format");
  if (format == root.end() || !format->is_number() || *format < kFormat)
    throw Error("it is not a flow policy: its \"format\" is missing or not a number from 1");
  if (*format > kFormat) {
    throw Error("it has format {}, which needs a newer mvx; this one reads format {}",
                format->dump(), kFormat);
  }
  Policy policy;
  const Node::object_t& executables = section(root, "executables");
  for (const auto& [id, path] : section(root, "builds"))
    policy.paths[parse_build(id)] = string_of(path, id);
  for (const auto& [id, node] : executables)
    parse_executable(node, policy, policy.executables[parse_listed_build(id, policy)]);
  return policy;
}

std::string policy_text(const Policy& policy) {
  Node builds = Node::object();
  const auto listed = [&](const BuildId& build) {
    if (build.empty()) return std::string(kGenerated);
    builds.emplace(build, "");
    return build;
  };
  for (const auto& [build, path] : policy.paths) {
    if (!build.empty()) builds[build] = path;
  }
  Node executables = Node::object();
  for (const auto& [build, executable] : policy.executables) {
    Node transitions = Node::object();
    for (const auto& [state, call] : executable.transitions)
      transitions[state_name(state)].push_back(state_name(call));
    for (Node& calls : transitions) std::ranges::sort(calls.get_ref<Node::array_t&>());
    Node sites = Node::object();
    for (const Site& site : executable.sites)
      sites[state_name(site.call)][listed(site.build)].push_back(fmt::format("{:#x}", site.offset));
    executables[listed(build)] = {{"sites", sites}, {"transitions", transitions}};
    for (const auto& [place, cause] : executable.widenings)
      executables[build]["widened"][cause].push_back(place);
  }
  const Node root = {{"builds", builds}, {"executables", executables}, {"format", kFormat}};
  return root.dump(2, ' ', true, Node::error_handler_t::replace) + "\n";
}

Policy read_policy(const fs::path& path) {
  try {
    return parse_policy(read_text(path));
  } catch (const Error& error) {
    throw Error("cannot read the flow policy {}: {}", printable(path.string()), error.what());
  }
}

void extend_policy_file(const fs::path& path, const Policy& learned) {
  try {
    extend(path, learned);
  } catch (const Error& error) {
    throw Error("cannot write the flow policy {}: {}", printable(path.string()), error.what());
  }
}

}  // namespace mvx::flow
