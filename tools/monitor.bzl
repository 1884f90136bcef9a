"""How to build code that links into the monitor.

The monitor shares an address space with a program whose libc, thread pointer and vector registers
it must leave alone. So it is a freestanding static PIE that uses general registers only.
"""

MONITOR_COPTS = [
    "-O2",
    "-g",
    "-ffreestanding",
    "-fPIE",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-rtti",
    "-mgeneral-regs-only",
    # It looks at the kernel's structures and at shared memory through types of its own.
    "-fno-strict-aliasing",
    # The canary lives behind %fs, which is the program's.
    "-fno-stack-protector",
    # These would call into runtime libraries that the monitor does not have.
    "-fno-threadsafe-statics",
    "-fno-sanitize=all",
    "-U_FORTIFY_SOURCE",
    "-DBOOST_DISABLE_ASSERTS",
    # Without vector registers GCC would use `rep` even for a few words, which is slow to start.
    "-mmemcpy-strategy=unrolled_loop:256:noalign,rep_byte:-1:noalign",
    "-mmemset-strategy=unrolled_loop:256:noalign,rep_byte:-1:noalign",
    # The monitor is copied at each start, and runs with cold caches, so padding only costs time.
    "-fno-align-jumps",
    "-fno-align-labels",
    "-fno-align-loops",
    # A call passes through a dozen small files. The objects also hold plain code, for other users.
    "-flto",
    "-ffat-lto-objects",
]

MONITOR_LINKOPTS = [
    "-nostdlib",
    "-static-pie",
    # Bazel's default linker, gold, cannot make a static PIE.
    "-fuse-ld=bfd",
    "-fno-sanitize=all",
    "-flto",
    "-flto-partition=one",
    "-fno-exceptions",
]

def monitor_library(name, copts = [], deps = [], **kwargs):
    """A cc_library for the monitor. Ordinary binaries and tests may link it too."""
    native.cc_library(
        name = name,
        copts = MONITOR_COPTS + copts + ["-include$(BINDIR)/tools/monitor_headers.h"],
        deps = deps + ["//tools:monitor_headers"],
        **kwargs
    )
