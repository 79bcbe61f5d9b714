"""make_seeds.py TESTS OUTPUT: fills the corpora from the models that tests have left."""

import hashlib
import json
import sys
import zipfile
from pathlib import Path

import tallow
from test.conformance import onnx_nodes

MOST_BYTES = 100_000
XNNPACK = {"prefer": "xnnpack"}
WAYS = [
    {},
    {"delegate": "none"},
    {"delegate_options": XNNPACK},
    {"quantize": "int4"},
    {"quantize": "bf16"},
    {"delegate": "vulkan,none"},
]


def shrink(source, target):
    """Stack traces and sample inputs only slow the fuzzer."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in (name for name in old.namelist() if "sample_inputs" not in name):
            contents = old.read(name)
            if "models/" in name:
                contents = json.dumps(
                    json.loads(contents, object_hook=without_metadata), separators=(",", ":")
                )
            new.writestr(name, contents)


def without_metadata(entry):
    return entry | {"metadata": {}} if "target" in entry else entry


def main(tests, output):
    def keep(path, *fuzzers):
        contents = path.read_bytes()
        for fuzzer in fuzzers if len(contents) <= MOST_BYTES else ():
            (output / fuzzer).mkdir(exist_ok=True)
            (output / fuzzer / hashlib.sha1(contents).hexdigest()).write_bytes(contents)

    for suffix in "onnx", "tflite", "pte":
        for source in tests.rglob(f"*.{suffix}"):
            keep(source, suffix)
    cases = onnx_nodes.cases()
    for case in cases.values():
        if "_expanded" not in case.name and onnx_nodes.judge(case, cases, output)[0] == "passed":
            keep(output / "model.onnx", "onnx")
    for source in tests.rglob("*.pt2"):
        for options in WAYS:
            try:
                program = tallow.compile(source, **options)
            except tallow.Error:
                break
            program.save(output / "seed")
            is_delegated = '"delegate"' in json.dumps(program.report()["methods"])
            blobs = "vulkan" if "vulkan" in options.get("delegate", "") else "blobs"
            keep(output / "seed", "program", blobs if is_delegated else "kernels")
        else:
            shrink(source, output / "seed")
            keep(output / "seed", "pt2")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
