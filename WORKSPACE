# Everything comes from Debian's packages, so the build never touches the network. The repositories
# below replace the ones that Bazel would otherwise download for its built-in rules.
workspace(name = "mvx")

load("//tools:repositories.bzl", "debian_rules_cc", "native_rules_python", "no_coverage_tools")

debian_rules_cc(name = "rules_cc")

local_repository(
    name = "rules_java",
    path = "/usr/share/bazel/rules/java",
)

local_repository(
    name = "bazel_skylib",
    path = "/usr/share/bazel/tools/skylib",
)

no_coverage_tools(name = "remote_coverage_tools")

native_rules_python(name = "rules_python")
