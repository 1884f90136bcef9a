"""The end-to-end tests: one Catch2 binary per topic, and one that holds them all."""

load("//tools:hosted.bzl", "hosted_library")

_DATA = ["//examples:alerts.yml", "//examples:inject_campaign.sh", "//examples:rules", "//mvx", "//tests/data", "//tests/programs"]

def end_to_end_tests(name, topics, topic_deps = {}):
    """Makes the test TOPIC_test from each TOPIC_test.cc, and the binary `name` from all of them.

    `topic_deps` has the libraries that a topic needs besides the harness.
    """
    for topic in topics:
        hosted_library(
            name = topic + "_cases",
            testonly = True,
            srcs = [topic + "_test.cc"],
            deps = ["//tests/harness"] + topic_deps.get(topic, []),
            # Test cases register themselves, and nothing refers to them.
            alwayslink = True,
        )
        native.cc_test(
            name = topic + "_test",
            data = _DATA,
            deps = [topic + "_cases", "//third_party:catch2_main"],
        )
    native.cc_binary(
        name = name,
        testonly = True,
        data = _DATA,
        deps = [topic + "_cases" for topic in topics] + ["//third_party:catch2_main"],
    )
