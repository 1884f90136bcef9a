#!/usr/bin/env python3
"""Turns what `mvx --help` and `mvx COMMAND --help` print into a man page or completions.

Usage: from_help.py MVX man|bash|zsh
"""

import dataclasses
import pathlib
import re
import subprocess
import sys

# CLI11 starts descriptions in this column, on the next line if the name reaches it.
DESCRIPTION_COLUMN = 30
# An option whose value is named like this is completed with paths.
PATH_VALUE = re.compile(r"FILE|DIR|LIB|CMD|PROGRAM|OLD")


@dataclasses.dataclass
class Entry:
    """An option, a positional argument or a subcommand."""

    names: list
    value: str
    choices: list
    required: bool
    text: str


@dataclasses.dataclass
class Command:
    words: list
    summary: str
    options: list
    positionals: list
    examples: list
    children: list

    @property
    def takes_program(self):
        return any(re.match(" ".join(self.words) + " (.* )?-- ", line) for line in self.examples)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


def parse_entry(lines):
    first = lines[0]
    split = len(lines) == 1 or first[DESCRIPTION_COLUMN - 2 : DESCRIPTION_COLUMN] == "  "
    split = split and first[DESCRIPTION_COLUMN - 1 : DESCRIPTION_COLUMN] == " "
    head, text = (first[:DESCRIPTION_COLUMN], first[DESCRIPTION_COLUMN:]) if split else (first, "")
    text = " ".join(" ".join([text, *lines[1:]]).split())
    names, _, value = head.strip().partition(" ")

    required = "REQUIRED" in value
    value = re.sub(r" ?(REQUIRED|(Needs|Excludes): .*)| \.\.\.$", "", value)
    if default := re.search(r"(?:\]|UINT|INT|FLOAT|TEXT|SIZE|SECONDS|\bN|\})(=(\S+))$", value):
        value = value[: default.start(1)]
        text += f" (default: {default[2]})"
    choices = re.search(r"\{(.*)\}", value)
    choices = choices[1].split(",") if choices else []
    if limits := re.search(r":\w+ in \[(\S+) - (\S+)\]", value):
        value = value[: limits.start()]
        text += f". From {limits[1]} to {float(limits[2]):.10g}"
    value = "|".join(choices) or re.sub(r"^(U?INT|FLOAT)$", "N", value.lstrip(":"))
    return Entry(names.split(","), value, choices, required, text)


def read_command(mvx, words):
    text = subprocess.check_output([mvx, *words[1:], "--help"], text=True, timeout=60)
    sections, section = {}, []
    for line in text.splitlines()[1:]:
        if re.fullmatch(r"\w[\w ]*:", line):
            section = sections.setdefault(line[:-1], [])
        elif line.startswith(" " * DESCRIPTION_COLUMN):
            section[-1].append(line)
        elif line.startswith("  "):
            section.append([line])

    examples = [lines[0].strip() for lines in sections.pop("Examples", [])]
    positionals = [parse_entry(lines) for lines in sections.pop("Positionals", [])]
    names = [lines[0].split()[0] for lines in sections.pop("Subcommands", [])]
    entries = [lines for group in sections.values() for lines in group]
    options = [parse_entry(lines) for lines in entries if lines[0].startswith("  -")]
    if not any("--help" in option.names for option in options):
        sys.exit(f"from_help.py: cannot read the help of `{' '.join(words)}`")
    children = [read_command(mvx, [*words, name]) for name in names]
    return Command(words, text.splitlines()[0], options, positionals, examples, children)


def roff(text):
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def synopsis(command):
    words = [*command.words, "[OPTION...]"]
    for entry in command.positionals:
        words.append(("{}" if entry.required else "[{}]").format(entry.names[0].upper()))
    return " ".join(words + ["-- PROGRAM [ARG...]"] * command.takes_program)


def man_section(command, run):
    yield f".SS {roff(synopsis(command))}\n{roff(command.summary)}."
    options = [option for option in command.options if "--help" not in option.names]
    if command is not run and command.takes_program:
        names = [option.names for option in options]
        absent = [option.names[-1] for option in run.options[1:] if option.names not in names]
        exceptions = ", except " + ", ".join(absent) if absent else ""
        yield roff(f"It also takes the options of mvx run{exceptions}.")
        options = [option for option in options if option not in run.options]
    for entry in command.positionals:
        if entry.text:
            yield f".TP\n\\fI{roff(entry.names[0].upper())}\\fR\n{roff(entry.text)}."
    for entry in options:
        yield f".TP\n\\fB{roff(', '.join(entry.names))}\\fR \\fI{roff(entry.value)}\\fR"
        yield roff(entry.text + (" (required)." if entry.required else "."))
    yield from [".PP\nExamples:\n.RS\n.EX", *map(roff, command.examples), ".EE\n.RE"]


def man(root):
    commands = [command for command in root.walk() if not command.children]
    run = next(command for command in commands if command.words[1] == "run")
    return "\n".join(line for command in commands for line in man_section(command, run))


def bash(root):
    """Arms of a `case` on the command's words."""
    lines = []
    for command in root.walk():
        options = " ".join(name for option in command.options for name in option.names)
        children = " ".join(child.words[-1] for child in command.children)
        lines.append(f"    '{' '.join(command.words)}')")
        lines.append(f"      options='{options}' commands='{children}'")
        lines.append(f"      operand={operand(command)} values=(")
        for option in command.options:
            value = "/" if PATH_VALUE.search(option.value) else " ".join(option.choices)
            lines += [f"        [{name}]='{value}'" for name in option.names if option.value]
        lines.append("      ) ;;")
    return "\n".join(lines)


def operand(command):
    if command.takes_program:
        return "program"
    name = command.positionals[0].names[0] if command.positionals else ""
    return {"file": "path", "path": "path", "signal": "signal"}.get(name, "none")


def zsh(root):
    """Arms of a `case` on the command's words."""

    def quote(text):
        return "'" + text.replace("'", "'\\''") + "'"

    def escape(text):
        return re.sub(r"[\\\[\]:]", r"\\\g<0>", text)

    lines = []
    for command in root.walk():
        specs = []
        for option in command.options:
            action = "_files" if PATH_VALUE.search(option.value) else " "
            action = f"({' '.join(option.choices)})" if option.choices else action
            value = f":{escape(option.value)}:{action}" if option.value else ""
            for name in option.names:
                joiner = "=" if value and name.startswith("--") else ""
                specs.append(f"*{name}{joiner}[{escape(option.text)}]{value}")
        children = [f"{child.words[-1]}:{child.summary}" for child in command.children]
        lines.append(f"    {quote(' '.join(command.words))})")
        lines.append(f"      operand={operand(command)}")
        for name, items in [("specs", specs), ("subcommands", children)]:
            lines += [f"      {name}=(", *(" " * 8 + quote(item) for item in items), "      )"]
        lines.append("      ;;")
    return "\n".join(lines)


def main():
    formats = {"man": (man, "mvx.1.in"), "bash": (bash, "mvx.bash.in"), "zsh": (zsh, "mvx.zsh.in")}
    if len(sys.argv) != 3 or sys.argv[2] not in formats:
        sys.exit(__doc__)
    mvx, (write, template) = sys.argv[1], formats[sys.argv[2]]
    version = subprocess.check_output([mvx, "--version"], text=True, timeout=60).strip()
    text = pathlib.Path(__file__).with_name(template).read_text().replace("@VERSION@", version)
    sys.stdout.write(text.replace("@COMMANDS@", write(read_command(mvx, ["mvx"]))))


if __name__ == "__main__":
    main()
