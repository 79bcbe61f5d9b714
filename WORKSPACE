workspace(name = "tallow")

# Bazel would download these three rule sets, and Tallow needs only the rules built into Bazel.
local_repository(
    name = "bazel_skylib",
    path = "third_party/stand_ins/bazel_skylib",
)

local_repository(
    name = "rules_cc",
    path = "third_party/stand_ins/rules_cc",
)

local_repository(
    name = "rules_python",
    path = "third_party/stand_ins/rules_python",
)

load("//third_party:dependencies.bzl", "tallow_dependencies")

tallow_dependencies()

register_toolchains("//third_party/toolchains:all")
