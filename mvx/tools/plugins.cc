// `--plugin`: gives the leader's processes the plugin host, and finds the functions to detour.

#include <filesystem>

#include "mvx/base/error.h"
#include "mvx/elf/detour_finder.h"
#include "mvx/tools/tools.h"
#include "variants/plugins/host/host.h"

extern "C" const char mvx_plugin_host_start[], mvx_plugin_host_end[];

namespace mvx {
namespace {

constexpr std::size_t kLongestStrings = std::size_t{128} << 10;

// As variants/plugins/host/main.cc reads them.
std::string host_strings(const std::vector<PluginCommand>& plugins) {
  std::string text = "mvx-plugin-host";
  const auto add = [&text](std::string_view word) { text.append(1, '\0').append(word); };
  for (const PluginCommand& words : plugins) {
    check(eaccess(words.front().c_str(), R_OK), "cannot load the plugin " + quote(words.front()));
    add(std::to_string(words.size()));
    add("=" + std::filesystem::absolute(words.front()).native());
    for (const std::string& word : std::span(words).subspan(1)) add("=" + word);
  }
  add("");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("LD_PRELOAD=") && !variable.starts_with("LD_AUDIT=")) add(variable);
  }
  if (text.size() >= kLongestStrings)
    throw Error("the plugins' arguments and the environment take more than 128 KiB");
  return text + '\0';
}

class Plugins : public Feature {
 public:
  explicit Plugins(Supervisor& supervisor) : Feature(supervisor) {
    if (options_.plugins.size() > plugins::kMaxPlugins)
      throw Error("--plugin can be given {} times at most", plugins::kMaxPlugins);
    strings_ = make_fixed_file("mvx-plugin-arguments", host_strings(options_.plugins));
    executable_ =
        make_fixed_file("mvx-plugin-host", embedded(mvx_plugin_host_start, mvx_plugin_host_end));
    arena_.unsealed_settings().tools.has_plugins = true;
    on(protocol::Topic::kFetchPluginHost, From::kLeader,
       [this](Received& received) { received.reply({executable_.get(), strings_.get()}); });
    on(protocol::Topic::kFindFunction, From::kLeader, [this](Received& received) {
      arena_.slot_of(received.message).detour_answer =
          find_function(received.first(), received.text());
      arena_.answer(received.message);
    });
  }

 private:
  // The result replaces nothing if the file has no such function, or if that cannot be detoured.
  protocol::Detour find_function(int file, const std::string& name) {
    const auto [known, is_new] = functions_.try_emplace({version_of(file), name});
    if (!is_new) return known->second;
    const ElfFile elf(file);
    const std::string_view wanted = name;
    elf.for_each_function({&wanted, 1}, [&](std::string_view candidate, const GElf_Sym& symbol) {
      if (candidate != wanted || known->second.replaced_size != 0) return;
      const std::optional<std::uint64_t> offset = elf.offset_of(symbol.st_value);
      const std::optional<protocol::Detour> detour =
          plan_detour(elf.read_at_address(symbol.st_value, symbol.st_size), 0);
      if (!offset || !detour)
        return say("cannot detour {}: its first instructions cannot be moved", quote(name));
      known->second = *detour;
      known->second.file_offset += *offset;
    });
    return known->second;
  }

  Descriptor executable_;
  Descriptor strings_;
  std::map<std::pair<FileVersion, std::string>, protocol::Detour> functions_;
};

}  // namespace

void add_plugins(Supervisor& supervisor) {
  if (!supervisor.options.plugins.empty()) supervisor.add<Plugins>();
}

}  // namespace mvx
