"""Rules that gather sources and libraries for use outside Bazel."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_SourcesInfo = provider("The files of a library and its dependencies.", fields = ["files"])

def _collect(_target, ctx):
    own = [
        file
        for attribute in ["srcs", "hdrs", "textual_hdrs"]
        for file in getattr(ctx.rule.files, attribute, [])
    ]
    below = [dep[_SourcesInfo].files for dep in getattr(ctx.rule.attr, "deps", [])]
    return [_SourcesInfo(files = depset(own, transitive = below))]

_sources = aspect(implementation = _collect, attr_aspects = ["deps"])

_SOURCE_ATTRIBUTES = {
    "files": attr.label_list(allow_files = True),
    "sources_of": attr.label_list(aspects = [_sources]),
}

def _files(ctx):
    libraries = [library[_SourcesInfo].files for library in ctx.attr.sources_of]
    return depset(ctx.files.files, transitive = libraries).to_list()

def _path_in_repository(file):
    path = file.path.removeprefix(file.root.path).removeprefix("/")
    return path.removeprefix(file.owner.workspace_root).removeprefix("/")

def _run_on_pairs(ctx, pairs, output, command):
    """Runs the command with $name and $file set to each pair."""
    listing = ctx.actions.declare_file(ctx.label.name + ".pairs")
    ctx.actions.write(listing, "".join(["%s %s\n" % (name, file.path) for name, file in pairs.items()]))
    ctx.actions.run_shell(
        inputs = [listing] + pairs.values(),
        outputs = [output],
        arguments = [output.path, listing.path],
        command = 'set -e; while read -r name file; do %s; done <"$2"' % command,
    )
    return [DefaultInfo(files = depset([output]))]

def _embedded_sources(ctx):
    pairs = {}
    for file in _files(ctx):
        path = _path_in_repository(file)
        pairs["LICENSE/" + file.owner.workspace_name if path == "LICENSE" else path.removeprefix("include/")] = file
    command = """{ printf '{"%s", R"embedded(' "$name"; cat "$file"; echo ')embedded"},'; } >>"$1" """
    return _run_on_pairs(ctx, pairs, ctx.actions.declare_file(ctx.label.name + ".inc"), command)

embedded_sources = rule(
    doc = """Writes NAME.inc, with an initializer {name, text} for each file.

    A file has the name by which it is included, and a licence has LICENSE/DEPENDENCY.""",
    implementation = _embedded_sources,
    attrs = _SOURCE_ATTRIBUTES,
)

def _folder(ctx):
    pairs = {}
    for file in _files(ctx):
        dependency = file.owner.workspace_name
        pairs[("third_party/%s/" % dependency if dependency else "") + _path_in_repository(file)] = file
    for target, name in ctx.attr.placed.items():
        for file in target.files.to_list():
            pairs[name + file.basename if name.endswith("/") else name] = file
    command = 'to=$1/$name; [ -d "${to%/*}" ] || mkdir -p "${to%/*}"; cp "$file" "$to"'
    return _run_on_pairs(ctx, pairs, ctx.actions.declare_directory(ctx.label.name), command)

folder = rule(
    doc = """Copies files to their own paths, with those of dependencies under third_party.

    `placed` gives others a path, or a folder with a slash at its end.""",
    implementation = _folder,
    attrs = _SOURCE_ATTRIBUTES | {"placed": attr.label_keyed_string_dict(allow_files = True)},
)

def _source_lists(ctx):
    seen = {}
    lines = []
    for library, name in ctx.attr.lists.items():
        for file in library[_SourcesInfo].files.to_list():
            if not file.owner.workspace_name and file.extension in ["cc", "S"] and file not in seen:
                seen[file] = True
                lines.append("list(APPEND %s_SOURCES %s)\n" % (name, _path_in_repository(file)))
    output = ctx.actions.declare_file(ctx.label.name + ".cmake")
    ctx.actions.write(output, "".join(lines))
    return [DefaultInfo(files = depset([output]))]

source_lists = rule(
    doc = """Writes NAME.cmake, which gives CMake a list of Tallow's own sources for each library.

    A file is in the list of the first library that needs it.""",
    implementation = _source_lists,
    attrs = {"lists": attr.label_keyed_string_dict(aspects = [_sources])},
)

def _static_library(ctx):
    toolchain = find_cpp_toolchain(ctx)
    archives = [
        library.pic_static_library or library.static_library
        for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
    ]
    output = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run_shell(
        inputs = depset(archives, transitive = [toolchain.all_files]),
        outputs = [output],
        arguments = [archive.path for archive in archives],
        command = """set -e
            "{ld}" -r --force-group-allocation --unique='.text.*' --whole-archive "$@" -o tallow.o
            # GCC's unique symbols would stay global. An undefined one must stay strong, or it may be null.
            "{nm}" --defined-only --extern-only -P tallow.o | cut -d ' ' -f 1 | grep '^_Z' >defined
            "{objcopy}" --weaken-symbols=defined tallow.o
            "{objcopy}" --wildcard --keep-global-symbol='tallow_*' tallow.o
            "{ar}" rcsD "{output}" tallow.o""".format(
            ar = toolchain.ar_executable,
            ld = toolchain.ld_executable,
            nm = toolchain.nm_executable,
            objcopy = toolchain.objcopy_executable,
            output = output.path,
        ),
    )
    return [DefaultInfo(files = depset([output]))]

static_library = rule(
    doc = "One archive with all dependencies. Only the C ABI is visible, so an app may have its own XNNPACK.",
    implementation = _static_library,
    attrs = {
        "library": attr.label(providers = [CcInfo]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = use_cpp_toolchain(),
)
