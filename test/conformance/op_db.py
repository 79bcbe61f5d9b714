"""Runs PyTorch's own operator samples through Tallow, on the fast paths and the portable kernels.

Run it with `tools/conformance op_db`.
"""

import argparse
import collections
import contextlib
import functools
import io
import itertools
import json
import logging
import multiprocessing
import sys
import tempfile
import warnings
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch._export.serde.serialize import SerializeError
from torch.utils import _pytree as pytree

import tallow
from test.conformance import exceptions
from test.support import (
    MAIN_WAYS,
    TYPE_NAMES,
    Function,
    compile_way,
    copy_with_strides,
    runs_in_pytorch,
)

# From best to worst. An entry gets the worst verdict of its samples.
VERDICTS = (
    "not exportable",
    "passed",
    "rounds otherwise",
    "refused",
    "failed after compiling",
    "wrong",
)
FAULTS = VERDICTS[-2:]
# Samples go through torch.export together, as it has a large fixed cost.
BATCH = 24
TYPES = (*TYPE_NAMES, "complex64")
REQUIRED_SHARE = 0.92


@dataclass
class Outcome:
    entry: str
    type: str
    verdict: str
    detail: str = ""


@functools.cache
def entries():
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.full_name: info for info in op_db}


class Sample:
    """One call, with its tensors as run-time inputs and all else fixed."""

    def __init__(self, info, sample):
        self._operator = info.get_op()
        self._leaves, self._spec = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
        self.tensors = [leaf.detach() for leaf in self._leaves if isinstance(leaf, torch.Tensor)]
        self.summary = sample.summary()
        self.args, self.kwargs = sample.args, sample.kwargs
        self.expected = self(*map(copy_with_strides, self.tensors))

    def __call__(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in self._leaves]
        first, args, kwargs = pytree.tree_unflatten(leaves, self._spec)
        return pytree.tree_leaves(self._operator(first, *args, **kwargs))


def _copy_inputs(samples):
    return tuple([copy_with_strides(tensor) for tensor in sample.tensors] for sample in samples)


def _compare(info, dtype, sample, actual):
    if len(actual) != len(sample.expected):
        raise AssertionError("the number of results differs")
    for got, want in exceptions.comparable(info, sample, actual):
        if isinstance(want, torch.Tensor):
            if want.dtype == torch.bfloat16 and not sample.tensors:
                got = got.bfloat16()  # without a torch input, results are NumPy's
            rtol, atol = exceptions.tolerance(info, dtype, want.dtype)
            torch.testing.assert_close(
                got, want.resolve_conj(), rtol=rtol, atol=atol, equal_nan=True
            )
        elif got != want:
            raise AssertionError(f"{got!r} is not {want!r}")


def _export(module, inputs, route):
    if route != "dynamic":
        return torch.export.export(module, inputs)
    free = pytree.tree_map(lambda x: [torch.export.Dim.AUTO] * x.dim(), inputs)
    return torch.export.export(module, inputs, dynamic_shapes=(free,))


def _compile(exported, way, route):
    if route != "file":
        return compile_way(exported, way)
    with tempfile.NamedTemporaryFile(suffix=".pt2") as file:
        try:
            torch.export.save(exported, file.name)
        except SerializeError as error:
            raise tallow.Error("PyTorch cannot save it") from error
        return compile_way(file.name, way)


def _judge_together(info, dtype, samples, route):
    module = Function(
        lambda *groups: [sample(*group) for sample, group in zip(samples, groups, strict=True)]
    )
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            exported = _export(module, _copy_inputs(samples), route)
    except Exception as error:
        return "not exportable", type(error).__name__
    verdict = "passed"
    for way in MAIN_WAYS:
        try:
            program = _compile(exported, way, route)
        except tallow.Error as error:
            is_fault = "a fault in Tallow" in str(error)
            return "failed after compiling" if is_fault else "refused", str(error).split(
                "\n  cause"
            )[0]
        try:
            results = tallow.Executor(program, threads=1)(*_copy_inputs(samples))
        except tallow.Error as error:
            if not runs_in_pytorch(exported, _copy_inputs(samples)):
                return "not exportable", "the exported program refuses its own example"
            return "failed after compiling", str(error)
        for sample, result in zip(samples, results, strict=True):
            actual = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in result]
            try:
                _compare(info, dtype, sample, actual)
            except (AssertionError, TypeError) as error:
                if not exceptions.is_rounding(sample, actual):
                    return "wrong", f"{way}: {error}"
                verdict = "rounds otherwise"
    return verdict, ""


def _judge(info, dtype, samples, route):
    """Gives a verdict for each group of samples, and splits the groups that do not pass."""
    verdict, detail = _judge_together(info, dtype, samples, route)
    if verdict in ("passed", "rounds otherwise") or len(samples) == 1:
        yield verdict, detail and f"{detail} | {samples[0].summary}"
    else:
        for sample in samples:
            yield from _judge(info, dtype, [sample], route)


def can_be_compared(name, type_name):
    info = entries()[name]
    is_supported = getattr(torch, type_name) in info.supported_dtypes("cpu")
    return is_supported and not exceptions.is_random(info)


def run_entry(name, type_name, limit=None, route="static"):
    """With a limit, takes that many samples, spread evenly."""
    info, dtype = entries()[name], getattr(torch, type_name)
    torch.manual_seed(0)
    samples = []
    given = list(info.sample_inputs("cpu", dtype))
    for sample in given[:: -(-len(given) // limit) or 1] if limit else given:
        with contextlib.suppress(Exception):  # PyTorch itself refuses a few
            samples.append(Sample(info, sample))
    samples = [sample for sample in samples if not exceptions.is_random_sample(sample)]
    batches = (samples[start : start + BATCH] for start in range(0, len(samples), BATCH))
    verdicts = itertools.chain.from_iterable(_judge(info, dtype, batch, route) for batch in batches)
    worst = ("not exportable", "")
    for result in verdicts:
        worst = max(worst, result, key=lambda pair: VERDICTS.index(pair[0]))
        if worst[0] == "wrong":
            break
    return Outcome(name, type_name, *worst)


def _run_job(job):
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    return run_entry(*job)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--entries", nargs="+", default=list(entries()))
    parser.add_argument("--samples", type=int, help="at most this many for each entry and type")
    parser.add_argument(
        "--route",
        choices=("static", "dynamic", "file"),
        default="static",
        help="dynamic frees every size, and file leaves PyTorch's decompositions out",
    )
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--json", help="write each outcome here, one to a line")
    arguments = parser.parse_args()
    jobs = [
        (name, type_name, arguments.samples, arguments.route)
        for type_name in arguments.types
        for name in arguments.entries
        if can_be_compared(name, type_name)
    ]
    counts = collections.defaultdict(collections.Counter)
    with (
        multiprocessing.get_context("fork").Pool(arguments.jobs) as pool,
        open(arguments.json or "/dev/null", "w") as log,
    ):
        for outcome in pool.imap_unordered(_run_job, jobs):
            counts[outcome.type][outcome.verdict] += 1
            print(json.dumps(asdict(outcome)), file=log, flush=True)
            if outcome.verdict in FAULTS or outcome.verdict == "rounds otherwise":
                print(
                    f"{outcome.entry} {outcome.type} {outcome.verdict}: {outcome.detail}",
                    flush=True,
                )

    print(
        f"| Type | {' | '.join(VERDICTS)} | share passed |\n" + "|---" * (len(VERDICTS) + 2) + "|"
    )
    holds = True
    for type_name, count in counts.items():
        share = count["passed"] / max(count.total() - count["not exportable"], 1)
        print("|", type_name, *(f"| {count[verdict]}" for verdict in VERDICTS), f"| {share:.1%} |")
        holds &= not any(count[verdict] for verdict in FAULTS)
        holds &= type_name != "float32" or arguments.route == "file" or share >= REQUIRED_SHARE
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()
