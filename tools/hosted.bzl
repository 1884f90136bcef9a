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
