"""Build rules that every layer shares."""

def device_library(name, copts = [], **kwargs):
    """A library that runs on devices, so without exceptions or RTTI."""
    native.cc_library(name = name, copts = ["-fno-exceptions", "-fno-rtti"] + copts, **kwargs)

def flatbuffer_library(name, **kwargs):
    """The C++ reader and builder of `name`.fbs."""
    native.genrule(
        name = name + "_header",
        srcs = [name + ".fbs"],
        outs = [name + "_generated.h"],
        cmd = "$(location @flatbuffers//:flatc) --cpp --scoped-enums -o $(RULEDIR) $<",
        tools = ["@flatbuffers//:flatc"],
    )
    native.cc_library(
        name = name,
        hdrs = [name + "_generated.h"],
        deps = ["@flatbuffers//:runtime"],
        **kwargs
    )
