"""The JSON that tells Python how results nest comes from the file, so it is untrusted too."""

import json

import numpy as np
import pytest
import torch

import tallow
from test.support import Function


def forged(function, forge):
    program = tallow.compile(Function(function), (torch.ones(2),))
    info = program._method("forward")
    info.signature = forge(json.loads(info.signature)).encode()
    program._method = lambda _: info
    return tallow.Executor(program)


def twice(signature):
    signature["outputs"][1] = signature["outputs"][0]
    return json.dumps(signature)


@pytest.mark.parametrize(
    "forge",
    [
        twice,
        lambda signature: json.dumps(signature | {"outputs": signature["outputs"][:1]}),
        lambda signature: json.dumps(signature | {"input_tree": 3}),
        lambda signature: "[" * 1_000_000,
    ],
)
def test_a_forged_signature_is_refused(forge):
    with pytest.raises(tallow.Error, match="signature is malformed"):
        forged(lambda x: (-x, x + 1), forge)(torch.ones(2))


def test_it_cannot_hide_a_write():
    executor = forged(lambda x: -x.add_(1), lambda old: json.dumps(old).replace("true", "false"))
    with pytest.raises(tallow.Error, match="cannot write to input"):
        executor(np.frombuffer(bytes(8), np.float32))
