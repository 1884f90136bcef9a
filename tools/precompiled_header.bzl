"""Parsing the libraries' headers once, where every source file would spend seconds on them."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

ClangHeaderInfo = provider("A header that is precompiled for clang-tidy.", fields = ["file"])

# Only the flags that change what the source means: Clang rejects several of GCC's others.
_KEPT_FLAGS = ("-D", "-U", "-I", "-std=", "-ffreestanding", "-fno-exceptions", "-fno-rtti")

def clang_flags(gcc_flags):
    return [flag for flag in gcc_flags if flag.startswith(_KEPT_FLAGS)]

def _for_gcc(ctx, header, flags):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    arguments = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = flags,
        ),
    )
    output = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.run(
        inputs = depset([header], transitive = [toolchain.all_files]),
        outputs = [output],
        executable = toolchain.compiler_executable,
        arguments = arguments + ["-xc++-header", header.path, "-o", output.path],
        mnemonic = "GccPrecompile",
        use_default_shell_env = True,
    )
    return output

def _for_clang(ctx, header, flags):
    output = ctx.actions.declare_file(header.basename + ".pch")
    ctx.actions.run_shell(
        inputs = [header],
        outputs = [output],
        arguments = [header.path, "-o", output.path, "-fpch-instantiate-templates"] +
                    ["-Xclang", "-setup-static-analyzer"] + clang_flags(flags),
        # Given a path, Clang would later look for the header in this action's sandbox.
        command = 'clang++-22 "${@:2}" -xc++-header - <"$1"',
        mnemonic = "ClangPrecompile",
        use_default_shell_env = True,
    )
    return output

def _precompiled_header(ctx):
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    includes = "".join(["#include <%s>\n" % name for name in ctx.attr.headers])

    # A target's C and assembly sources get the same options as its C++.
    ctx.actions.write(header, "#ifdef __cplusplus\n" + includes + "#endif\n")
    flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts
    files = depset([header, _for_gcc(ctx, header, flags)])
    return [
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = files)),
        ClangHeaderInfo(file = _for_clang(ctx, header, flags)),
    ]

precompiled_header = rule(
    implementation = _precompiled_header,
    doc = "NAME.h, which includes `headers`. It serves sources that are compiled with `copts`.",
    attrs = {
        "copts": attr.string_list(),
        "headers": attr.string_list(mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
