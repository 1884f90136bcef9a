"""Rules for the programs that the end-to-end tests run."""

# The programs fault on purpose and rely on exact code, so no configuration may instrument them.
_PLAIN = ["-fno-sanitize=all"]

def program(name, srcs, copts = [], linkopts = [], deps = [], **kwargs):
    """A program that is linked against glibc, which on Debian makes a PIE by default."""
    native.cc_binary(
        name = name,
        srcs = srcs,
        # C++ compilers define _GNU_SOURCE as 1 too.
        copts = _PLAIN + ["-D_GNU_SOURCE=1", "-fPIC", "-g"] + copts,
        linkopts = _PLAIN + ["-fuse-ld=bfd"] + linkopts,
        deps = [":support"] + deps,
        **kwargs
    )

def plugin(name, src, linkopts = []):
    """A library for `mvx run --plugin`."""
    program(
        name = name,
        srcs = [src],
        linkopts = ["-shared"] + linkopts,
        linkshared = True,
        deps = ["//include:plugin"],
    )

def musl_program(name, src, linkopts = []):
    """A program that is linked against musl, for which Bazel has no toolchain."""
    native.genrule(
        name = name + "_build",
        srcs = [src, ":support_headers"],
        outs = [name],
        cmd = "musl-gcc -O2 -Wall -Wextra -Werror -D_GNU_SOURCE -I. {} -o $@ $(location {})".format(
            " ".join(linkopts),
            src,
        ),
        executable = True,
    )
