// The options that several commands have.
#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>

#include "mvx/options/options.h"

namespace mvx {

// An option whose value is one of a few words, in any letter case.
template <typename T>
CLI::Option* add_choice(CLI::App& command, const std::string& name, T& target,
                        const std::map<std::string, T>& choices, const std::string& help) {
  return command.add_option(name, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->each([&target, choices](const std::string& word) { target = choices.at(word); })
      ->type_name("");
}

// A check for an option. It returns what is wrong, if anything.
std::string check_seconds(const std::string& text);
// For a command that has all its options.
void refuse_empty_values(CLI::App& command);

void add_name(CLI::App& command, std::string& name, const std::string& help);
void add_builds(CLI::App& command, std::vector<OtherBuild>& builds);
void add_comparison(CLI::App& command, RunOptions& options);
void add_flow_check(CLI::App& command, RunOptions& options);
// All that a command has which starts a program, but for the flow check.
void add_program_options(CLI::App& command, RunOptions& options);

}  // namespace mvx
