"""An aspect that runs clang-tidy, so that Bazel supplies the flags and skips unchanged files.

`bazel build --config=tidy TARGETS` applies it. A header is checked through the files that include
it. The tag no-tidy leaves a target out.
"""

load(":precompiled_header.bzl", "ClangHeaderInfo", "clang_flags")

# Tests misbehave on purpose and use fixed seeds. Catch2's macros chain comparisons,
# and the analyser would spend most of its time inside them.
_NOT_FOR_TESTS = [
    "clang-analyzer-*",
    "bugprone-bad-signal-to-kill-thread",
    "bugprone-chained-comparison",
    "bugprone-command-processor",
    "bugprone-infinite-loop",
    "bugprone-random-generator-seed",
    "bugprone-throwing-static-initialization",
    "bugprone-unchecked-string-to-number-conversion",
    "bugprone-use-after-move",
]

# A precompiled header goes stale when a package is upgraded, so a failure is confirmed without it.
# A clean run still prints how many findings it hid in system headers.
_COMMAND = """
stamp=$1 header=$2
shift 2
[[ $header ]] && clang-tidy-22 "$@" -include-pch "$header" >"$stamp" 2>&1 && exit
clang-tidy-22 "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }
"""

def _compiler_flags(ctx, context, source):
    cpp = ctx.fragments.cpp
    options = cpp.copts + (cpp.conlyopts if source.extension == "c" else cpp.cxxopts)
    flags = clang_flags(options + ctx.rule.attr.copts)
    flags += ["-D" + name for name in context.defines.to_list() + context.local_defines.to_list()]
    flags += ["-I" + path for path in context.includes.to_list()]
    flags += ["-iquote" + path for path in context.quote_includes.to_list()]
    flags += ["-isystem" + path for path in context.system_includes.to_list()]

    # Warnings are the compiler's job.
    flags.append("-w")

    # With its default budget the analyser spends most of the lint run inside library templates.
    return flags + ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=10000"]

def _precompiled_header(ctx):
    if "-ffreestanding" in ctx.rule.attr.copts:
        return ctx.attr._monitor_headers[ClangHeaderInfo].file
    if ctx.rule.attr.testonly:
        return ctx.attr._test_headers[ClangHeaderInfo].file
    return ctx.attr._hosted_headers[ClangHeaderInfo].file

def _check(ctx, context, source):
    stamp = ctx.actions.declare_file("_tidy/{}/{}.ok".format(ctx.label.name, source.short_path))
    inputs = [source, ctx.file._config]
    inputs += [file for file in context.headers.to_list() if file.extension != "gch"]
    header = _precompiled_header(ctx) if source.extension == "cc" else None
    if header:
        inputs.append(header)
    arguments = [stamp.path, header.path if header else ""]
    arguments += ["--quiet", "--config-file=" + ctx.file._config.path]
    if ctx.rule.attr.testonly:
        arguments.append("--checks=" + ",".join(["-" + check for check in _NOT_FOR_TESTS]))
    ctx.actions.run_shell(
        inputs = inputs,
        outputs = [stamp],
        arguments = arguments + [source.path, "--"] + _compiler_flags(ctx, context, source),
        command = _COMMAND,
        mnemonic = "ClangTidy",
        progress_message = "Checking " + source.short_path,
        use_default_shell_env = True,
    )
    return stamp

def _clang_tidy(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test"):
        return []
    if "no-tidy" in ctx.rule.attr.tags:
        return []
    stamps = [
        _check(ctx, target[CcInfo].compilation_context, source)
        for source in ctx.rule.files.srcs
        if source.is_source and source.extension in ("c", "cc")
    ]
    return [OutputGroupInfo(tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_hosted_headers": attr.label(default = "//tools:optimised_headers"),
        "_monitor_headers": attr.label(default = "//tools:monitor_headers"),
        "_test_headers": attr.label(default = "//tools:test_headers"),
    },
    fragments = ["cpp"],
)
