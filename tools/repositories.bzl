"""Repository rules that let Debian's Bazel build offline."""

_RULES_CC = "/usr/share/bazel/rules/cc"

_USERS_OF_NEWER_API = [
    "cc/private/rules_impl/cc_flags_supplier.bzl",
    "cc/private/rules_impl/compiler_flag.bzl",
]

def _debian_rules_cc(ctx):
    copy = ctx.execute(["cp", "-RL", _RULES_CC + "/.", "."])
    if copy.return_code != 0:
        fail("cannot copy rules_cc; `./dev build` installs it: " + copy.stderr)
    for path in _USERS_OF_NEWER_API:
        text = ctx.read(path)
        text = text.replace(', "use_cpp_toolchain"', "")
        text = text.replace("use_cpp_toolchain()", '["@bazel_tools//tools/cpp:toolchain_type"]')
        ctx.file(path, text, executable = False)

debian_rules_cc = repository_rule(
    implementation = _debian_rules_cc,
    doc = "Debian's rules_cc without use_cpp_toolchain, which Debian's Bazel is too old to have.",
)

def _no_coverage_tools(ctx):
    ctx.file("BUILD.bazel", "".join([
        'filegroup(name = "{}", visibility = ["//visibility:public"])\n'.format(name)
        for name in ["coverage_report_generator", "lcov_merger"]
    ]))

no_coverage_tools = repository_rule(
    implementation = _no_coverage_tools,
    doc = "Empty coverage tools. Every test rule depends on them, and Debian does not ship them.",
)

def _native_rules_python(ctx):
    ctx.file("python/BUILD.bazel")
    ctx.file("python/defs.bzl", "".join([
        "def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(name)
        for name in ["py_binary", "py_library", "py_test"]
    ]))

native_rules_python = repository_rule(
    implementation = _native_rules_python,
    doc = "The built-in Python rules, which Bazel 7's own tools load under this name.",
)
