#include "mvx/options/builds.h"

#include <wordexp.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "mvx/base/file.h"
#include "mvx/elf/sanitizer_runtime.h"

namespace mvx {
namespace {

std::vector<std::string> split_words(const std::string& text) {
  wordexp_t words{};
  if (const int error = wordexp(text.c_str(), &words, WRDE_NOCMD | WRDE_UNDEF); error != 0) {
    const char* cause = error == WRDE_BADCHAR  ? "one of |&;<>(){} or a newline is not in quotes"
                        : error == WRDE_BADVAL ? "it uses a variable that is not set"
                        : error == WRDE_CMDSUB ? "it cannot run a command for its words"
                                               : "a quote or a bracket is not closed";
    throw Error("--follower {}: {}", quote(text), cause);
  }
  std::vector<std::string> all(words.we_wordv, words.we_wordv + words.we_wordc);
  wordfree(&words);
  return all;
}

bool is_assignment(const std::string& word) {
  const auto end =
      std::ranges::find_if(word, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  return end != word.begin() && end != word.end() && *end == '=' && std::isdigit(word[0]) == 0;
}

Build parse_follower(const std::string& text) {
  const std::vector<std::string> words = split_words(text);
  if (words.empty()) throw Error("--follower {}: it names no program and no variable", quote(text));
  const auto program = std::ranges::find_if_not(words, is_assignment);
  Build build{{program, words.end()}, {words.begin(), program}};
  build.has_own_program = !build.command.empty();
  return build;
}

std::filesystem::path find_for(std::string_view option, const std::string& path, mode_t type) {
  struct stat status{};
  check(stat(path.c_str(), &status), fmt::format("{}: cannot find {}", option, quote(path)));
  if ((status.st_mode & S_IFMT) != type) {
    throw Error("{}: {} is not a {}", option, quote(path),
                type == S_IFDIR ? "folder" : "regular file");
  }
  return std::filesystem::canonical(path);
}

Build parse_replacement(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw Error("--replace takes OLD=NEW, not {}", quote(text));
  Build build;
  build.replaced = find_for("--replace", text.substr(0, equals), S_IFREG);
  build.replacement = find_for("--replace", text.substr(equals + 1), S_IFREG);
  return build;
}

Build parse_overlay(const std::string& text) {
  Build build;
  build.overlay = find_for("--overlay", text, S_IFDIR);
  if (build.overlay == "/") throw Error("--overlay takes a folder of unpacked packages, not /");
  check(eaccess(text.c_str(), R_OK | X_OK), "--overlay: cannot read " + quote(text));
  if (std::filesystem::is_empty(build.overlay)) throw Error("--overlay: {} is empty", quote(text));
  return build;
}

bool preloads_sanitizer(std::string variable) {
  constexpr std::string_view kPreload = "LD_PRELOAD=";
  if (!variable.starts_with(kPreload)) return false;
  // The dynamic linker takes colons and spaces alike.
  std::ranges::replace(variable, ':', ' ');
  std::istringstream libraries(variable.substr(kPreload.size()));
  for (std::string library; libraries >> library;) {
    if (is_sanitizer_runtime(library) || is_built_with_sanitizer(library)) return true;
  }
  return false;
}

}  // namespace

Build parse_build(const OtherBuild& option) {
  using enum OtherBuild::Kind;
  if (option.kind == kOverlay) return parse_overlay(option.text);
  return option.kind == kReplacement ? parse_replacement(option.text) : parse_follower(option.text);
}

std::string Build::name() const {
  if (!overlay.empty()) return "--overlay " + overlay.native();
  if (!replaced.empty() && !is_at_exec)
    return "--replace " + replaced.native() + "=" + replacement.native();
  std::vector<std::string> words = variables;
  words.push_back(path.empty() ? command.front() : path);
  return fmt::format("{}{}", is_at_exec ? "--at-exec " : "", fmt::join(words, " "));
}

Build complete_build(Build build, const std::vector<std::string>& leaders) {
  if (build.command.size() <= 1)
    build.command.insert(build.command.end(), leaders.begin() + std::ssize(build.command),
                         leaders.end());
  return build;
}

bool is_built_with_sanitizer(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  return file.valid() && uses_sanitizer(ElfFile(file.get()));
}

std::optional<std::uint64_t> required_window(const Build& build, unsigned id) {
  // Each version of MemorySanitizer allows 0x51 to 0x5f. Those of ThreadSanitizer have only one
  // whole window in common.
  constexpr std::uint64_t kFirstForMemory = 0x51;
  constexpr std::uint64_t kCountForMemory = 15;
  constexpr std::uint64_t kForThreads = 0x55;
  const Descriptor file = open_regular_file(
      build.replacement.empty() ? find_program(build.command.front()) : build.replacement.native());
  const StrictSanitizer sanitizer = strict_sanitizer_of(ElfFile(file.get()));
  if (sanitizer == StrictSanitizer::kNone) return std::nullopt;
  return protocol::kWindowSize * (sanitizer == StrictSanitizer::kThread
                                      ? kForThreads
                                      : kFirstForMemory + id % kCountForMemory);
}

bool has_sanitizer_build(const RunOptions& options) {
  return std::ranges::any_of(options.other_builds, [&](const OtherBuild& other) {
    const Build build = complete_build(parse_build(other), options.command);
    const std::string program = find_program(build.command.front());
    return is_built_with_sanitizer(program) || is_built_with_sanitizer(build.replacement) ||
           (!build.overlay.empty() &&
            is_built_with_sanitizer(build.overlay /
                                    std::filesystem::absolute(program).relative_path())) ||
           std::ranges::any_of(build.variables, preloads_sanitizer);
  });
}

std::vector<Build> plan_builds(const RunOptions& options) {
  std::vector<Build> builds(options.copies(), Build{options.command, {}});
  for (const OtherBuild& other : options.other_builds) {
    builds.push_back(complete_build(parse_build(other), options.command));
  }
  if (builds.size() > protocol::kMaxVariants) {
    throw Error("that makes {} variants, and the most is {}", builds.size(),
                protocol::kMaxVariants);
  }
  return builds;
}

std::string_view explain(protocol::Notice notice) {
  switch (notice) {
    case protocol::Notice::k32BitProgram:
      return "it is a 32-bit program, and mvx runs 64-bit programs only";
    case protocol::Notice::kSetIdProgram:
      return "it is setuid or setgid, and would not get its privileges under mvx";
    case protocol::Notice::kUnreadableProgram:
      return "it may be executed but not read, and mvx has to load it itself";
    case protocol::Notice::kForeignCall:
      return "refused a 32-bit system call (int 0x80)";
    case protocol::Notice::kUnconfined:
      return "the followers are not confined, since seccomp filters are not available";
    case protocol::Notice::kFileCapabilities:
      return "runs without its file capabilities; start mvx with them, as ambient capabilities";
    case protocol::Notice::kGsBase:
      return "refused to set the %gs base, which the monitor needs";
    default:
      return {};
  }
}

Error cannot_run(std::string_view program, int error, protocol::Notice notice) {
  const std::string cause =
      notice != protocol::Notice::kNone ? std::string(explain(notice)) : describe_errno(error);
  Error failure("cannot run {}: {}", quote(program), cause);
  failure.status = error == ENOENT ? kNotFoundStatus : kCannotExecuteStatus;
  return failure;
}

std::string find_program(const std::string& name) {
  if (name.empty()) throw cannot_run(name, ENOENT);
  if (name.find('/') != std::string::npos) return name;
  const char* variable = getenv("PATH");
  int error = ENOENT;
  for (const auto part : std::string_view(variable != nullptr ? variable : "/bin:/usr/bin") |
                             std::views::split(':')) {
    const std::filesystem::path path = std::filesystem::path(part.begin(), part.end()) / name;
    const std::optional<struct stat> status = status_of(path);
    if (!status) continue;
    if (S_ISREG(status->st_mode) && eaccess(path.c_str(), X_OK) == 0) return path;
    error = EACCES;
  }
  throw cannot_run(name, error);
}

}  // namespace mvx
