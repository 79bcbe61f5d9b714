"""Compiles shaders to SPIR-V, as the rows of a C++ table."""

def spirv_table(name, shaders, includes):
    """Writes NAME.inc, with TALLOW_SHADER(name, words...) for each variant of each shader.

    Args:
      name: of the table.
      shaders: for each NAME.comp, its options. Each mix of those is a variant. An option is a macro
        in capitals, and a suffix of the variant's name.
      includes: the files that shaders include.
    """
    rows = []
    for shader, options in shaders.items():
        variants = [[]]
        for option in options:
            variants += [variant + [option] for variant in variants]
        for variant in variants:
            own = "_".join([shader] + variant)
            rows.append(own + ".row")
            native.genrule(
                name = own,
                srcs = [shader + ".comp"] + includes,
                outs = rows[-1:],
                cmd = """set -e
                    $(location @glslang) --quiet --target-env vulkan1.1 -g0 -x -o $@.words {macros} \\
                      '-P#extension GL_GOOGLE_include_directive : require' $(location {shader}.comp)
                    (echo 'TALLOW_SHADER({own},'; grep -v // $@.words; echo ')') >$@""".format(
                    macros = " ".join(["-D" + option.upper() for option in variant]),
                    own = own,
                    shader = shader,
                ),
                tools = ["@glslang"],
            )
    native.genrule(name = name + "_rows", srcs = rows, outs = [name + ".inc"], cmd = "cat $(SRCS) >$@")
    native.cc_library(
        name = name,
        textual_hdrs = [name + ".inc"],
        visibility = ["//delegates/vulkan/backend:__pkg__"],
    )
