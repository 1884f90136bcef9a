#include "mvx/quirks/quirks_file.h"

#include <algorithm>

#include "mvx/base/text.h"
#include "mvx/toml/toml_file.h"
#include "variants/protocol/settings.h"

namespace mvx {
namespace {

constexpr int kFormat = 1;
constexpr std::size_t kMostNames = 1000;

struct Spelling {
  std::string_view name;
  Mechanism mechanism;
  std::string_view key;  // Under which it takes Quirk::names.
};

constexpr Spelling kSpellings[] = {
    {"code-layout", Mechanism::kCodeLayout, "functions"},
    {"common-image", Mechanism::kCommonImage, "functions"},
    {"common-addresses", Mechanism::kCommonAddresses, "functions"},
    {"share-output", Mechanism::kShareOutput, "functions"},
    {"share-input", Mechanism::kShareInput, "functions"},
    {"share-result", Mechanism::kShareResult, "functions"},
    {"stale-input", Mechanism::kStaleInput, "functions"},
    {"share-seed-register", Mechanism::kShareSeedRegister, "functions"},
    {"run-in-turn", Mechanism::kRunInTurn, "functions"},
    {"count-calls", Mechanism::kCountCalls, "functions"},
    {"plaintext", Mechanism::kPlaintext, "functions"},
    {"plaintext-with-count", Mechanism::kPlaintextWithCount, "functions"},
    {"end-of-plaintext", Mechanism::kEndOfPlaintext, "functions"},
    {"share-string", Mechanism::kShareString, "formats"},
    {"stale-file", Mechanism::kStaleFile, "paths"},
    {"hide-random-instructions", Mechanism::kHideRandomInstructions, "variables"},
};

const Spelling& read_mechanism(const Setting& table) {
  const Setting& setting = require(table, "mechanism");
  std::vector<std::string_view> known;
  for (const Spelling& spelling : kSpellings) {
    if (spelling.name == lower_case(setting.string())) return spelling;
    known.push_back(spelling.name);
  }
  throw Mistake(setting.line, "unknown mechanism {}; they are {}", excerpt(setting.text),
                fmt::join(known, ", "));
}

// A single name needs no brackets.
std::span<const Setting> items_of(const Setting& table, std::string_view key) {
  const Setting* setting = find_setting(table, key);
  if (setting == nullptr) return {};
  const std::span items =
      setting->type == Setting::Type::kList ? std::span(setting->items) : std::span(setting, 1);
  for (const Setting& item : items) {
    if (item.string().empty() || item.text.find('\0') != std::string::npos)
      throw Mistake(item.line, "{} has a name that is empty or holds a NUL", quote(key));
  }
  return items;
}

std::uint8_t read_number(const Setting& setting, int lowest, int highest) {
  if (setting.integer() < lowest || setting.number > highest)
    throw Mistake(setting.line, "{} must be from {} to {}", quote(setting.key), lowest, highest);
  return setting.number;
}

std::string read_name(const Setting& item, Mechanism mechanism) {
  constexpr std::size_t kLongestPart = sizeof(protocol::Settings::stale_files[0]) - 1;
  if (mechanism == Mechanism::kStaleFile && item.text.size() > kLongestPart)
    throw Mistake(item.line, "a part of a path may have {} bytes at most", kLongestPart);
  if (mechanism == Mechanism::kHideRandomInstructions &&
      item.text.find('=') - 1 >= item.text.size())
    throw Mistake(item.line, "{} is not of the form NAME=VALUE", excerpt(item.text));
  return item.text;
}

// mvx knows an executable by its real path. One that this machine lacks just never matches.
std::string read_executable(const Setting& item) {
  if (!item.text.starts_with('/'))
    throw Mistake(item.line, "the path {} does not start with /", excerpt(item.text));
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(item.text, error);
  return error ? item.text : real.native();
}

Quirk read_quirk(const Setting& table) {
  using enum Mechanism;
  constexpr int kArgumentsInRegisters = 6;
  const auto& [name, mechanism, key] = read_mechanism(table);
  const Setting* program = find_setting(table, "program");
  Quirk quirk{.program = program != nullptr ? program->string() : "a quirk of yours",
              .mechanism = mechanism};
  if (mechanism == kCodeLayout) {
    allow_only(table, {"program", "mechanism", key, "libraries", "sections", "executables"});
  } else if (mechanism == kShareOutput || mechanism == kShareInput || mechanism == kStaleInput ||
             mechanism == kPlaintext || mechanism == kPlaintextWithCount) {
    allow_only(table, {"program", "mechanism", key, "buffer_argument", "size_argument"});
    quirk.buffer_argument =
        read_number(require(table, "buffer_argument"), 1, kArgumentsInRegisters) - 1;
    const int last = kArgumentsInRegisters - (mechanism == kPlaintextWithCount ? 1 : 0);
    quirk.size_argument = read_number(require(table, "size_argument"), 1, last) - 1;
  } else if (mechanism == kShareString) {
    allow_only(table, {"program", "mechanism", key, "buffer_argument"});
    quirk.buffer_argument =
        read_number(require(table, "buffer_argument"), 1, kArgumentsInRegisters) - 1;
  } else if (mechanism == kShareSeedRegister) {
    allow_only(table, {"program", "mechanism", key, "calls_before"});
    quirk.calls_before = read_number(require(table, "calls_before"), 0, UINT8_MAX);
  } else {
    allow_only(table, {"program", "mechanism", key});
  }
  for (const Setting& item : items_of(table, key))
    quirk.names.push_back(read_name(item, mechanism));
  for (const Setting& item : items_of(table, "libraries")) quirk.libraries.push_back(item.text);
  for (const Setting& item : items_of(table, "sections")) quirk.sections.push_back(item.text);
  for (const Setting& item : items_of(table, "executables"))
    quirk.executables.push_back(read_executable(item));
  if (quirk.names.empty() && quirk.libraries.empty() && quirk.sections.empty() &&
      quirk.executables.empty()) {
    throw Mistake(table.line, "{} needs {}{}", name, quote(key),
                  mechanism == kCodeLayout ? R"(, "libraries", "sections" or "executables")" : "");
  }
  return quirk;
}

void check_limits(const Quirks& quirks, unsigned line) {
  constexpr std::size_t kMostStaleFiles =
      std::tuple_size_v<decltype(protocol::Settings::stale_files)>;
  std::size_t names = 0;
  std::size_t stale_files = 0;
  for (const Quirk& quirk : quirks) {
    names += quirk.names.size() + quirk.libraries.size() + quirk.sections.size() +
             quirk.executables.size();
    stale_files += quirk.mechanism == Mechanism::kStaleFile ? quirk.names.size() : 0;
  }
  if (names > kMostNames)
    throw Mistake(line, "more than {} names, counting the built-in ones", kMostNames);
  if (stale_files > kMostStaleFiles)
    throw Mistake(line, "more than {} paths, counting the built-in ones", kMostStaleFiles);
}

}  // namespace

void read_quirks(const std::filesystem::path& path, Quirks& quirks) {
  constexpr std::string_view kKinds[] = {"quirk"};
  parse_tables(read_toml_text(path), path, kFormat, kKinds, [&](const Setting& table) {
    quirks.push_back(read_quirk(table));
    check_limits(quirks, table.line);
  });
}

}  // namespace mvx
