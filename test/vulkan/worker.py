"""Runs the files of test_shaders.py on the GPU. A process has one width of subgroups."""

import json
import os
import sys
from pathlib import Path

import numpy as np

import tallow
from test.vulkan import lavapipe


def run(model):
    return tallow.Executor(tallow.load(model), device="gpu")(
        *np.load(model.with_suffix(".npz")).values()
    )


def run_in_parts(model):
    """With the smallest bindings that can hold one workgroup's operands, and so the most parts."""
    for binding in (8 << 10 << i for i in range(8)):
        os.environ["BINDING_BYTES"] = str(binding)
        try:
            return run(model)
        except tallow.Error as error:
            if "binding may hold" not in str(error):
                raise
    return run(model)


def main():
    results, *models = map(Path, sys.argv[1:])
    is_small, bindings = "BINDING_BYTES" in os.environ, {}
    for model in models:
        try:
            np.savez(results / f"{model.stem}.npz", *(run_in_parts if is_small else run)(model))
        except tallow.Error as error:
            (results / f"{model.stem}.txt").write_text(str(error))
        bindings[model.stem] = int(os.environ.get("BINDING_BYTES", 0))
    facts = {"shaders": lavapipe.count("shaders"), "bindings": bindings}
    (results / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
