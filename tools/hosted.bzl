"""How to build C++ that runs outside the monitor: the native rules, with precompiled headers.

Every source starts with the headers that tools/BUILD.bazel lists, so it cannot configure those
libraries with macros of its own. Test code is not optimised, nor is a target with
`optimise = False`.
"""

load(":copts.bzl", "UNOPTIMISED")

def _hosted(native_rule, optimise = True, testonly = False, copts = [], deps = [], **kwargs):
    if testonly:
        header, level = "test_headers", UNOPTIMISED
    elif optimise:
        header, level = "optimised_headers", []
    else:
        header, level = "unoptimised_headers", UNOPTIMISED
    native_rule(
        testonly = testonly,
        copts = level + copts + [
            "-include$(BINDIR)/tools/{}.h".format(header),
            # If the flags do not match, GCC reads the plain header, which is only slower.
            "-Winvalid-pch",
            "-Wno-error=invalid-pch",
        ],
        deps = deps + ["//tools:" + header],
        **kwargs
    )

def hosted_library(name, **kwargs):
    _hosted(native.cc_library, name = name, **kwargs)

def hosted_binary(name, **kwargs):
    _hosted(native.cc_binary, name = name, **kwargs)

def hosted_test(name, **kwargs):
    _hosted(native.cc_test, name = name, testonly = True, **kwargs)

def mvx_package(used_by, uses = [], deps = [], sanitized_test = False, **kwargs):
    """Makes one folder of mvx/ a library, and its *_test.cc files a test. Both bear its name.

    Args:
      used_by: The only packages that may depend on it: folders of mvx/, or labels of others.
      uses: The folders of mvx/ that it depends on.
      deps: What it needs from outside mvx/, besides the protocol, fmt and JSON.
      sanitized_test: Whether the test compiles the folder's code again, with ASan and UBSan.
      **kwargs: For the library.
    """
    name = native.package_name().split("/")[-1]
    tests = native.glob(["*_test.cc"], allow_empty = True)
    sources = native.glob(["*.cc"], exclude = tests)
    headers = native.glob(["*.h"])
    deps = deps + ["//mvx/" + folder for folder in uses]
    deps += ["//third_party:fmt", "//third_party:json", "//variants/protocol"]
    hosted_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        visibility = [(user if user.startswith("//") else "//mvx/" + user) + ":__pkg__" for user in used_by],
        deps = deps,
        **kwargs
    )
    if sanitized_test:
        native.cc_test(
            name = name + "_test",
            size = "small",
            srcs = sources + headers + tests,
            copts = UNOPTIMISED + ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
            linkopts = ["-fsanitize=address,undefined"],
            tags = ["no-tsan"],
            deps = deps + ["//third_party:catch2_main"],
        )
    elif tests:
        hosted_test(
            name = name + "_test",
            size = "small",
            srcs = tests,
            deps = [name, "//third_party:catch2_main"],
        )
