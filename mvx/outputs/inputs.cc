#include "mvx/outputs/inputs.h"

#include <linux/binfmts.h>

#include <span>
#include <sstream>

#include "mvx/base/file.h"

namespace mvx {
namespace {

std::string first_word_of(const std::string& text) {
  std::string word;
  std::istringstream(text) >> word;
  return word;
}

// Empty unless the program starts with a `#!` line.
std::string interpreter_of(const std::string& program) {
  std::string head(BINPRM_BUF_SIZE, '\0');
  const ssize_t size = read(open_regular_file(program).get(), head.data(), head.size());
  return size > 2 && head.starts_with("#!") ? first_word_of(head.substr(2, size - 2)) : "";
}

class InputList {
 public:
  void add(const char* role, const std::optional<struct stat>& file, bool is_argument = false) {
    if (file && (S_ISREG(file->st_mode) || S_ISBLK(file->st_mode)))
      inputs_.push_back({role, file->st_dev, file->st_ino, is_argument});
  }

  // A path may also follow an equals sign, as in --config=FILE.
  void add_arguments(const char* role, std::span<const std::string> words) {
    for (const std::string& word : words) {
      add(role, status_of(word), true);
      if (const std::size_t equals = word.find('='); equals != std::string::npos)
        add(role, status_of(word.substr(equals + 1)), true);
    }
  }

  std::vector<Input> take() { return std::move(inputs_); }

 private:
  std::vector<Input> inputs_;
};

}  // namespace

std::vector<Input> list_inputs(const RunOptions& options, const std::vector<Build>& builds,
                               const std::vector<std::string>& programs) {
  InputList list;
  list.add("the recording to replay", status_of(options.replay));
  list.add("the rules file", status_of(options.rules));
  if (options.flow.mode != protocol::FlowSettings::Mode::kLearn)
    list.add("the flow policy", status_of(options.flow_file));
  list.add("the command of --on-report", status_of(first_word_of(options.on_report)));
  for (const PluginCommand& plugin : options.plugins) {
    list.add("a plugin", status_of(plugin.front()));
    list.add_arguments("named in a plugin's arguments", std::span(plugin).subspan(1));
  }
  for (std::size_t id = 0; id < builds.size(); ++id) {
    // The copies after the first have the same files.
    if (id != 0 && id < options.copies()) continue;
    list.add(id == 0 ? "the program" : "a follower's program", status_of(programs[id]));
    list.add("a script's interpreter", status_of(interpreter_of(programs[id])));
    list.add_arguments(
        id == 0 ? "named in the program's arguments" : "named in a follower's arguments",
        std::span(builds[id].command).subspan(1));
    list.add_arguments("named in a follower's variables", builds[id].variables);
    for (const auto& file : {builds[id].replaced, builds[id].replacement})
      list.add("a file of --replace", status_of(file));
  }
  list.add("stdin", status_of(STDIN_FILENO));
  return list.take();
}

}  // namespace mvx
