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
  build.files.has_own_program = !build.command.empty();
  return build;
}

protocol::FileIdentity identify(const std::string& path) {
  struct stat status{};
  check(stat(path.c_str(), &status), "--replace: cannot find " + quote(path));
  if (!S_ISREG(status.st_mode)) throw Error("--replace: {} is not a regular file", quote(path));
  return {status.st_dev, status.st_ino};
}

Build parse_replacement(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw Error("--replace takes OLD=NEW, not {}", quote(text));
  Build build;
  build.files.replaced = identify(text.substr(0, equals));
  identify(text.substr(equals + 1));
  std::filesystem::canonical(text.substr(equals + 1))
      .native()
      .copy(build.files.replacement.data(), build.files.replacement.size() - 1);
  return build;
}

bool is_built_with_sanitizer(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  return file.valid() && uses_sanitizer(ElfFile(file.get()));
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
  return option.replaces ? parse_replacement(option.text) : parse_follower(option.text);
}

Build complete_build(Build build, const std::vector<std::string>& leaders) {
  if (build.command.size() <= 1)
    build.command.insert(build.command.end(), leaders.begin() + std::ssize(build.command),
                         leaders.end());
  return build;
}

bool has_sanitizer_build(const RunOptions& options) {
  return std::ranges::any_of(options.other_builds, [&](const OtherBuild& other) {
    const Build build = complete_build(parse_build(other), options.command);
    return is_built_with_sanitizer(find_program(build.command.front())) ||
           is_built_with_sanitizer(build.files.replacement.data()) ||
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
