"""What an op_db result is held to, and each exception with its reason."""

import torch
from torch.testing._comparison import default_tolerances

# Their results are whatever was in memory.
UNINITIALISED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}


def is_random(info):
    """PyTorch's samples reseed the generator round each operator that draws from it."""
    names = getattr(getattr(info.op, "__code__", None), "co_names", ())
    is_attention = info.name in ("nn.functional.scaled_dot_product_attention", "nn.functional.multi_head_attention_forward")
    return info.name in UNINITIALISED or ("wrapper_set_seed" in names and not is_attention) or info.name == "rand_like"


def is_random_sample(sample):
    """Attention is random only with dropout."""
    return sample.kwargs.get("dropout_p", 0) > 0


def comparable(info, sample, actual):
    """Gives the pairs of results that must be equal."""
    return zip(actual, sample.expected, strict=True)


def tolerance(info, input_type, expected):
    """PyTorch's default for the type, or the widest that the entry declares for it on a CPU."""
    from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride

    rtol, atol = default_tolerances(expected.dtype)
    for entry in info.decorators:
        if getattr(entry, "device_type", None) not in (None, "cpu"):
            continue
        for decorator in getattr(entry, "decorators", [entry]):
            if isinstance(decorator, toleranceOverride) and input_type in decorator.d:
                rtol, atol = max(rtol, decorator.d[input_type].rtol), max(atol, decorator.d[input_type].atol)
            elif isinstance(decorator, precisionOverride) and input_type in decorator.d:
                atol = max(atol, decorator.d[input_type])
    return rtol, atol
