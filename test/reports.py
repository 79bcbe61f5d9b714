"""Picks from a program's report."""


def instructions(report, kind):
    return [
        step
        for method in report["methods"]
        for step in method["instructions"]
        if step["kind"] == kind
    ]


def kernels(report):
    return [step["operator"] for step in instructions(report, "kernel")]


def delegated(report):
    return [node["operator"] for step in instructions(report, "delegate") for node in step["nodes"]]


def operators(report):
    return kernels(report) + delegated(report)


def operators_of(report):
    entries = instructions(report, "kernel")
    entries += [node for step in instructions(report, "delegate") for node in step["nodes"]]
    return sorted(entries, key=lambda entry: entry["id"])
