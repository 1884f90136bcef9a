// The command line. Only the command that is asked for has its options set up, since that takes as
// long as a short program runs.
#include "mvx/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <functional>

#include "mvx/base/machine.h"
#include "mvx/base/text.h"
#include "mvx/cli/common_options.h"
#include "mvx/cli/sessions.h"
#include "mvx/cli/triage_options.h"
#include "mvx/control/client_commands.h"
#include "mvx/control/socket.h"
#include "mvx/control/status_command.h"
#include "mvx/extract/command.h"
#include "mvx/flow/policy.h"
#include "mvx/replay/debugger.h"
#include "mvx/rules/rules_file.h"
#include "mvx/suggest/suggest_command.h"
#include "mvx/view/report_command.h"

namespace mvx {
namespace {

using FlowMode = protocol::FlowSettings::Mode;

// Where the parser puts what it finds.
struct Given {
  RunOptions run;
  StatusOptions status;
  ControlOptions control;
  triage::Options triage;
  extract::Options extraction;
  std::filesystem::path path;
  ReportFormat format = ReportFormat::kText;
  bool as_dot = false;
  // From `--` on. The parser must not give that a meaning.
  std::span<char*> tail;
};

// Carries out a command that has been parsed, and returns the exit status.
using Action = std::function<int()>;

void complete_run_options(const CLI::App& command, Given& given) {
  RunOptions& options = given.run;
  options.command = command.remaining();
  if (!options.command.empty() && options.command.front().starts_with('-'))
    throw Error("unknown option " + quote(options.command.front()) + " (see --help)");
  if (!given.tail.empty())
    options.command.insert(options.command.end(),
                           given.tail.begin() + (options.command.empty() ? 1 : 0),
                           given.tail.end());
  if (options.command.empty()) throw Error("no program given: it comes after the options and `--`");
  if (options.has_failover() && options.lockstep != protocol::Lockstep::kOff)
    throw Error("--failover on cannot be used with --lockstep");
  if (options.on_divergence == OnDivergence::kContinue &&
      options.lockstep != protocol::Lockstep::kOff)
    throw Error("--on-divergence continue cannot be used with --lockstep");
  const char* perturbing = options.fills_heap ? "--heap-fill on" : "--layout scattered";
  if (options.perturbs() && (options.has_failover() || options.respawns()))
    throw Error("--{} on cannot be used with {}", options.respawns() ? "respawn" : "failover",
                perturbing);
  if (options.fills_heap && options.order == Order::kRelaxed)
    throw Error("--order relaxed cannot be used with --heap-fill on");
}

Action set_up_program(CLI::App& command, Given& given) {
  add_program_options(command, given.run);
  // As with env, the first word that is not an option starts the program's own command line.
  command.prefix_command();
  return [&] {
    complete_run_options(command, given);
    return run_session(given.run);
  };
}

Action set_up_run(CLI::App& command, Given& given) {
  Action action = set_up_program(command, given);
  add_flow_check(command, given.run);
  return action;
}

Action set_up_trace(CLI::App& command, Given& given) {
  TraceOptions& options = given.run.trace.emplace();
  command.add_option("-o,--output", options.output, "Write the trace here, not to stderr")
      ->type_name("FILE");
  command
      .add_option("-e", options.expressions,
                  "Which calls: names and %families, after trace= or alone; ! negates")
      ->type_name("CALLS")
      ->allow_extra_args(false);
  command.add_flag("-c,--summary-only", options.counts,
                   "Print only a table of calls, errors and times");
  command
      .add_option("-s,--string-limit", options.string_limit, "The most bytes of a string to print")
      ->check(CLI::Range(0U, 1U << 24).description(""))
      ->capture_default_str();
  command.add_flag("-t", options.time_detail,
                   "Show the time of day; twice with microseconds; thrice in seconds");
  command.add_flag("-T", options.shows_durations, "Show how long each call takes");
  command.add_flag("-f,--follow-forks", options.shows_pids,
                   "Show pids as strace -f does; children are followed anyway");
  command.add_flag("--json", options.json, "Print a JSON object on each line");
  return set_up_run(command, given);
}

Action set_up_triage(CLI::App& command, Given& given) {
  set_up_run(command, given);
  add_triage_options(command, given.triage);
  return [&] {
    complete_run_options(command, given);
    given.triage.run = given.run;
    complete_triage_options(command, given.triage);
    return triage_session(given.triage);
  };
}

int extract_programs(Given& given) {
  std::vector<std::string>& programs = given.extraction.programs;
  if (!given.tail.empty())
    programs.insert(programs.end(), given.tail.begin() + 1, given.tail.end());
  if (programs.empty()) throw Error("no program given (see --help)");
  return extract::extract_policies(given.extraction);
}

Action set_up_flow(CLI::App& command, Given& given) {
  command.require_subcommand(1);
  CLI::App& learn =
      *command.add_subcommand("learn", "Run a program, and add what it does to a policy");
  learn.add_option("-o,--output", given.run.flow_file, "The policy")->required()->type_name("FILE");
  given.run.flow.mode = FlowMode::kLearn;
  CLI::App& extract = *command.add_subcommand(
      "extract", "Derive a policy from a program's files, without running it");
  extract.add_option("-o,--output", given.extraction.output, "The policy")
      ->required()
      ->type_name("FILE");
  extract.add_option("--dlopen", given.extraction.opened, "A library that it may open as it runs")
      ->type_name("LIB")
      ->allow_extra_args(false);
  extract.add_option("program", given.extraction.programs, "With any that it executes")
      ->type_name("");
  CLI::App& show = *command.add_subcommand("show", "Say how tight a policy is");
  show.add_option("file", given.path)->required()->type_name("");
  show.add_flag("--dot", given.as_dot, "Print a drawing for Graphviz");
  return [&, run = set_up_program(learn, given)] {
    if (extract.parsed()) return extract_programs(given);
    return show.parsed() ? flow::show_policy(given.path, given.as_dot) : run();
  };
}

Action set_up_replay(CLI::App& command, Given& given) {
  RunOptions& options = given.run;
  command.add_option("file", options.replay)->required()->type_name("");
  add_comparison(command, options);
  add_choice(command, "--on-divergence", options.on_divergence,
             {{"drop", OnDivergence::kDrop}, {"continue", OnDivergence::kContinue}},
             "End at the first divergence (the default), or report each distinct difference");
  command
      .add_option_function<std::string>(
          "--gdb",
          [&options](const std::string& text) { options.breakpoint = parse_breakpoint(text); },
          "Wait for a debugger at the divergence or crash, at the Nth call, or at the Nth of that "
          "name")
      ->type_name("divergence|N|CALL[:N]")
      ->expected(0, 1)
      ->default_str("divergence");
  return [&] { return replay_session(options); };
}

void add_run_choice(CLI::App& command, std::string& name) {
  add_name(command, name, "Which run, if you have several");
}

Action set_up_status(CLI::App& command, Given& given) {
  add_run_choice(command, given.status.name);
  CLI::Option* json = command.add_flag("--json", given.status.json, "Print JSON");
  CLI::Option* watch = command.add_flag("--watch", given.status.watch,
                                        "Print it again every second, until the run ends");
  CLI::Option* metrics =
      command
          .add_flag("--prometheus", given.status.prometheus,
                    "Print metrics for Prometheus; without --name, of all your runs")
          ->excludes(json, watch);
  command
      .add_flag(
          "--check", given.status.check,
          "Print one line, and exit with 1 unless a follower is in step and any recording runs")
      ->excludes(json, watch, metrics);
  return [&] { return show_status(given.status); };
}

Action set_up_drop(CLI::App& command, Given& given) {
  add_run_choice(command, given.control.name);
  command.add_option("variant", given.control.variant, "Its id")->required();
  return [&] { return drop_variant(given.control); };
}

Action set_up_promote(CLI::App& command, Given& given) {
  set_up_drop(command, given);
  command.add_flag("--check", given.control.check, "Only give the evidence and the verdict");
  return [&] { return promote_variant(given.control); };
}

Action set_up_kill(CLI::App& command, Given& given) {
  add_run_choice(command, given.control.name);
  command.add_option("signal", given.control.signal, "A name or a number")->capture_default_str();
  return [&] { return signal_program(given.control); };
}

Action set_up_join(CLI::App& command, Given& given) {
  ControlOptions& options = given.control;
  add_run_choice(command, options.name);
  add_builds(command, options.builds);
  command.add_flag(
      "--at-exec", options.at_exec,
      "The build takes over where the program next executes itself; needs no recording");
  command.add_option("--rules", options.rules, "The differences to expect, in place of the run's")
      ->type_name("FILE");
  command
      .add_option("--timeout", options.timeout,
                  "Give up after this many seconds without coming closer")
      ->check(check_seconds)
      ->type_name("SECONDS")
      ->capture_default_str();
  return [&] { return join_run(options); };
}

Action set_up_rules(CLI::App& command, Given& given) {
  CLI::Option* file =
      command.add_option("file", given.path, "A rules file to check")->type_name("");
  CLI::Option* suggest = command
                             .add_option("--suggest", given.path,
                                         "Print rules for the differences in a folder of reports")
                             ->type_name("PATH")
                             ->excludes(file);
  CLI::Option* apply =
      command
          .add_option("--apply", given.control.rules, "Replace a live run's rules with this file's")
          ->type_name("FILE")
          ->excludes(file, suggest);
  add_run_choice(command, given.control.name);
  command.get_option("--name")->needs(apply);
  return [&, file, suggest, apply] {
    if (*apply) return apply_rules(given.control);
    if (*file) return check_rules(given.path);
    if (!*suggest) throw Error("mvx rules needs a file, --suggest or --apply (see --help)");
    view::Collection reports = collect_reports(given.path);
    const bool has_any = reports.is_folder || reports.errors.empty();
    const std::string rules = has_any ? suggest::suggest_rules(reports) : "";
    return print_about_reports(reports, rules);
  };
}

Action set_up_report(CLI::App& command, Given& given) {
  command.add_option("path", given.path)->required()->type_name("");
  add_choice(command, "--format", given.format,
             {{"text", ReportFormat::kText},
              {"json", ReportFormat::kJson},
              {"html", ReportFormat::kHtml},
              {"sarif", ReportFormat::kSarif}},
             "By default, text");
  return [&] { return show_reports(given.path, given.format); };
}

Action set_up_doctor(CLI::App& /*command*/, Given& /*given*/) { return run_doctor; }

struct Command {
  const char* name;
  const char* purpose;
  Action (*set_up)(CLI::App&, Given&);
  const char* examples;
};

// clang-format off
constexpr Command kCommands[] = {
    {"run", "Run several variants of a program as one", set_up_run,
     "  mvx run --variants 2 -- nginx\n"
     "  mvx run --overlay new --on-divergence continue -- nginx\n"
     "  mvx run --inject write:error=ENOSPC:when=1 -- cp a b"},
    {"status", "Show the variants of a live run", set_up_status,
     "  mvx status --watch\n"
     "  mvx status --name web --json\n"
     "  mvx status --prometheus >mvx.prom"},
    {"promote", "Make a follower the leader", set_up_promote,
     "  mvx promote --check 1\n"
     "  mvx promote 1"},
    {"drop", "End a follower", set_up_drop,
     "  mvx drop --name web 0"},
    {"kill", "Signal the program, whichever variant leads", set_up_kill,
     "  mvx kill --name web HUP"},
    {"join", "Add a follower to a live run", set_up_join,
     "  mvx join --follower new/usr/bin/redis-server --rules update.toml"},
    {"replay", "Run a follower against a recording", set_up_replay,
     "  mvx replay web.rec --follower new/usr/sbin/nginx\n"
     "  mvx replay web.rec --gdb divergence"},
    {"triage", "Find the bugs in a fuzzer's corpus, and rank them", set_up_triage,
     "  mvx triage afl-out -o findings --minimize -- ./parser @@\n"
     "  mvx triage corpus -o findings --follower ./asan-build -- ./plain-build"},
    {"trace", "Print a program's calls, as strace does", set_up_trace,
     "  mvx trace -e trace=%file -- ls\n"
     "  mvx trace -c -o counts.txt -- make"},
    {"flow", "Learn, extract or show a syscall-flow policy", set_up_flow,
     "  mvx flow learn -o web.flow -- nginx\n"
     "  mvx flow extract -o web.flow nginx\n"
     "  mvx flow show web.flow --dot"},
    {"rules", "Check a rules file, suggest one, or apply one to a live run", set_up_rules,
     "  mvx rules update.toml\n"
     "  mvx rules --suggest reports >update.toml\n"
     "  mvx rules --apply update.toml"},
    {"report", "Print a report, or a folder of them", set_up_report,
     "  mvx report ~/.local/state/mvx --format html >reports.html"},
    {"doctor", "Say what this machine supports", set_up_doctor,
     "  mvx doctor"},
};
// clang-format on

int parse_and_run(std::span<char*> words, const char* version) {
  CLI::App app(
      "Runs several variants of an unmodified program as one, and reports where they differ.",
      "mvx");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("mvx ") + version);
  app.footer("Examples:\n  mvx run --variants 2 -- nginx\n  mvx run --help");

  Given given;
  given.tail = {std::ranges::find(words, std::string_view("--")), words.end()};
  const auto is_asked_for = [&](const Command& command) {
    return words.size() > 1 && std::string_view(words[1]) == command.name;
  };
  const bool has_command = std::ranges::any_of(kCommands, is_asked_for);
  Action action;
  for (const Command& command : kCommands) {
    if (has_command && !is_asked_for(command)) continue;
    CLI::App& parser = *app.add_subcommand(command.name, command.purpose);
    parser.footer(std::string("Examples:\n") + command.examples);
    if (has_command) action = command.set_up(parser, given);
    refuse_empty_values(parser);
  }
  try {
    app.parse(static_cast<int>(words.size() - given.tail.size()), words.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error("{} (see mvx --help)", error.what());
  }
  if (!action) throw Error("no command given (see mvx --help)");
  return action();
}

}  // namespace

int run_command_line(std::span<char*> words, const char* version) {
  try {
    obey_signals_as_init();
    const int status = parse_and_run(words, version);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw_errno("cannot write to stdout");
    return status;
  } catch (const Error& error) {
    say(error.what());
    return error.status;
  } catch (const std::bad_alloc&) {
    say("out of memory");
    return kFailureStatus;
  } catch (const std::exception& error) {
    say(error.what());
    return kFailureStatus;
  }
}

}  // namespace mvx
