"""Compiles ONNX's own test cases for single nodes, and checks the results."""

import argparse
import collections
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

import tallow

ORDINARY_TYPES = {
    code
    for name, code in TensorProto.DataType.items()
    if re.fullmatch("B?FLOAT(16)?|DOUBLE|BOOL|U?INT(8|16|32|64)", name)
}
# The positions of the inputs that are like shapes, which real models have as constants.
SHAPE_LIKE = {
    "(Blackman|Hamming|Hann)Window|ConstantOfShape": [0],
    "AffineGrid|CenterCropPad|Cum(Sum|Prod)|Expand|OneHot|Reduce.*|Reshape|Split|Tile": [1],
    "Squeeze|TopK|Trilu|Unpack|Unsqueeze|Upsample": [1],
    "Col2Im|DFT|Dropout": [1, 2],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1],
    "NonMaxSuppression": [2, 3, 4],
    "Pad|STFT": [1, 3],
    "Range": [0, 1, 2],
    "Resize|Slice": [1, 2, 3, 4],
}
# The stored results are one draw of NumPy's generator, which no other can repeat.
RANDOM = re.compile("bernoulli")

# Their stored results hold more of the reference's own rounding than their tolerance allows.
ROUNDS = {
    "test_dft_inverse": "a result that is 0 is stored as 1.9e-7",
    "test_dft_inverse_opset19": "the same",
    "test_attention_4d_causal_fp16_expanded": "each step is rounded to float16",
}


def cases():
    """Those whose inputs and outputs are all tensors of ordinary types, by name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
    return {
        case.name: case
        for case in found
        if all(
            port.type.tensor_type.elem_type in ORDINARY_TYPES
            for port in [*case.model.graph.input, *case.model.graph.output]
        )
    }


def shape_like_names(case, all_cases):
    """A case whose function is written out has the inputs of the one with the node."""
    base = all_cases.get(re.sub("_expanded.*", "", case.name), case)
    return {
        node.input[position]
        for node in base.model.graph.node
        for pattern, positions in SHAPE_LIKE.items()
        if re.fullmatch(pattern, node.op_type)
        for position in positions
        if position < len(node.input)
    }


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def agree(actual, expected, rtol, atol):
    is_brain_float = expected.dtype.name == "bfloat16"  # which NumPy lacks, so it comes as float32
    dtype = np.float32 if is_brain_float else expected.dtype
    if actual.shape != expected.shape or actual.dtype != dtype:
        return False
    if expected.dtype.kind in "iub":
        return np.array_equal(actual, expected)
    # As ONNX's own runner has it.
    rtol = max(rtol, 2**-6) if is_brain_float else rtol
    wide = actual.astype(np.float64), expected.astype(np.float64)
    return np.allclose(*wide, rtol=rtol, atol=atol, equal_nan=True)


def judge(case, all_cases, folder, keeps_inputs=False):
    """Gives the verdict, and a note on it."""
    if RANDOM.search(case.name):
        return "random", ""
    constants = set() if keeps_inputs else shape_like_names(case, all_cases)
    for given, wanted in case.data_sets:
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        inputs = {port.name: as_array(x) for port, x in zip(model.graph.input, given, strict=False)}
        for name in constants & set(inputs):
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
        onnx.save(model, folder / "model.onnx")
        try:
            program = tallow.compile(folder / "model.onnx")
        except tallow.Error as error:
            return "refused", " ".join(str(error).split())
        try:
            results = tallow.Executor(program, threads=1)(*inputs.values())
        except tallow.Error as error:
            return "wrong", " ".join(str(error).split())
        results = results if isinstance(results, tuple) else (results,)
        for index, expected in enumerate(map(as_array, wanted)):
            actual = np.asarray(results[index])
            if agree(actual, expected, case.rtol, case.atol):
                continue
            if "_expanded" in case.name:
                # The stored result is the function's, which its written-out body may not reach.
                own = ReferenceEvaluator(model).run(None, inputs)[index]
                if agree(actual, own, case.rtol, case.atol):
                    return "rounds", "ONNX's evaluator gives the same, and not the stored result"
            if case.name in ROUNDS and agree(actual, expected, 2 * case.rtol, 2 * case.atol):
                return "rounds", ROUNDS[case.name]
            note = f"output {index} is {actual!r:.200} and not {expected!r:.200}"
            return "wrong", " ".join(note.split())
    return "passed", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--keep-inputs", action="store_true", help="make no input a constant")
    parser.add_argument("--json", type=Path, help="where to write each case's verdict")
    options = parser.parse_args()
    all_cases = cases()
    with tempfile.TemporaryDirectory() as folder:
        verdicts = {
            name: judge(case, all_cases, Path(folder), options.keep_inputs)
            for name, case in all_cases.items()
            if re.search(options.pattern, name)
        }
    for name, (verdict, note) in verdicts.items():
        if verdict == "wrong":
            print(f"{name}: {note}")
    counts = collections.Counter(verdict for verdict, _ in verdicts.values())
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    print(f"{counts['passed'] / max(len(verdicts), 1):.1%} of {len(verdicts)} pass")
    if options.json:
        options.json.write_text(json.dumps(verdicts, indent=1))
    sys.exit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
