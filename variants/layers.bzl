"""The layers of the monitor. Each is a folder, and may use only those before it."""

load("//tools:monitor.bzl", "monitor_library")

LAYERS = [
    "protocol",
    "state",
    "order",
    "engine",
    "descriptors",
    "report",
    "memory",
    "proc",
    "calls",
    "isolation",
    "quirks",
    "sharing",
    "scheduling",
    "lockstep",
    "instructions",
    "tools",
    "triage",
    "plugins",
    "recording",
    "sandbox",
    "crossbuild",
    "failover",
    "seeding",
    "monitor",
]

def layers_above(name):
    return ["//variants/{}:__pkg__".format(layer) for layer in LAYERS[LAYERS.index(name) + 1:]]

def monitor_layer(name, **kwargs):
    """A library of all the folder's sources. Hooks and handlers are found only by the linker."""
    monitor_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        hdrs = native.glob(["*.h"]),
        # Only the monitor links these, so they need no code but what the linker generates.
        copts = ["-fno-fat-lto-objects"],
        alwayslink = True,
        **kwargs
    )
