#include "mvx/report.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "interpose/syscalls/table.h"
#include "mvx/error.h"
#include "mvx/json.h"
#include "mvx/rule_suggestion.h"

namespace mvx {
namespace {

namespace fs = std::filesystem;
namespace syscalls = interpose::syscalls;

constexpr int kFormat = 1;

// Numbers as numbers, and addresses as hexadecimal strings.
Json arguments_of(const protocol::Entry& entry) {
  using syscalls::Kind;
  Json list = Json::array();
  if (entry.number > UINT32_MAX) return list;
  const auto& described = syscalls::describe(entry.number, entry.arguments).arguments;
  for (std::size_t i = 0; i < described.size(); ++i) {
    const std::uint64_t value = entry.arguments[i];
    switch (described[i].kind) {
      case Kind::kUnused:
        break;
      case Kind::kInt:
      case Kind::kDescriptor:
      case Kind::kPid:
      case Kind::kCreateMode:
        list[i] = static_cast<int>(value);
        break;
      case Kind::kLong:
      case Kind::kLength:
        list[i] = static_cast<std::int64_t>(value);
        break;
      default:
        list[i] = fmt::format("{:#x}", value);
    }
  }
  return list;
}

Json side_of(const protocol::Divergence& divergence, const protocol::Entry& entry,
             const protocol::Excerpt& excerpt) {
  Json side = {{"call", call_name(entry.number)},
               {"args", arguments_of(entry)},
               {"backtrace", Json::array()}};
  if (entry.number == static_cast<std::uint64_t>(protocol::Pseudo::kFault)) {
    side["signal"] = entry.arguments[0];
    side["instruction"] = fmt::format("{:#x}", entry.arguments[1]);
    side["address"] = fmt::format("{:#x}", entry.arguments[2]);
  }
  if (divergence.has_excerpts) {
    side["excerpt"] = {
        {"offset", divergence.excerpt_offset},
        {"text", quote(text_of(excerpt))},
        {"hex",
         fmt::format("{:02x}", fmt::join(std::span(excerpt.bytes).first(excerpt.size), ""))}};
  }
  return side;
}

std::string to_json(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  Json report = {{"format", kFormat},
                 {"kind", kind_of(finding)},
                 {"variant", finding.variant},
                 {"signature", signature_of(finding)},
                 {"message", describe(finding)}};
  if (shows_address(finding)) report["hint"] = "address-leak";
  if (const std::string rule = suggest_rule(finding); !rule.empty()) report["rule"] = rule;
  if (divergence.argument >= 0) report["argument"] = divergence.argument;
  if (divergence.has_excerpts) report["first_difference"] = divergence.first_difference;
  report["leader"] = side_of(divergence, divergence.leader, divergence.leader_bytes);
  report["follower"] = side_of(divergence, divergence.follower, divergence.follower_bytes);
  report["history"] = Json::array();
  for (const protocol::PastCall& call :
       std::span(divergence.history).first(divergence.history_size)) {
    report["history"].push_back({{"call", call_name(call.number)}, {"result", call.result}});
  }
  return to_text(report);
}

// Its lines have no prefix, so that they can be pasted.
std::string offer_rule(const Finding& finding) {
  const std::string rule = suggest_rule(finding);
  return rule.empty() ? ""
                      : "\nmvx: if that is expected, add this to the file for --rules:\n" +
                            rule.substr(0, rule.find_last_not_of('\n') + 1);
}

fs::path default_folder() {
  const char* state = getenv("XDG_STATE_HOME");
  if (state != nullptr && state[0] == '/') return fs::path(state) / "mvx";
  const char* home = getenv("HOME");
  if (home == nullptr || home[0] == '\0')
    throw Error("neither XDG_STATE_HOME nor HOME is set; use --report-dir");
  return fs::path(home) / ".local/state/mvx";
}

// Reports hold the program's data, so whatever is made is for its owner only.
void make_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& name : folder) {
    partial /= name;
    if (mkdir(partial.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      throw_errno("cannot make " + quote(partial.native()));
  }
}

}  // namespace

void Reporter::report(const Finding& finding) {
  worker_.submit([this, finding] {
    return [this, finding, json = to_json(finding)] { save(finding, json); };
  });
}

void Reporter::save(const Finding& finding, std::string json) {
  const auto say_unsaved = [line = describe(finding)](std::string_view why) {
    say(fmt::format("{}; no report: {}", line, why));
  };
  try {
    const fs::path folder = options_.folder.empty() ? default_folder() : options_.folder;
    make_private_folders(folder);
    const fs::path path =
        folder / fmt::format("{:%Y%m%dT%H%M%SZ}-{}-{}-{}.json", fmt::gmtime(time(nullptr)),
                             getpid(), finding.variant, signature_of(finding));
    const std::string name = quote(path.native());
    Descriptor file(
        check(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR),
              "cannot make " + name));
    loop_.write_file(std::move(file), std::move(json), [=](int error) {
      if (error == 0)
        return say(fmt::format("{}; report in {}{}", describe(finding), name, offer_rule(finding)));
      unlink(path.c_str());
      say_unsaved(fmt::format("cannot write {}: {}", name, describe_errno(error)));
    });
  } catch (const Error& error) {
    say_unsaved(error.what());
  }
}

}  // namespace mvx
