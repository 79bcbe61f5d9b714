"""What an op_db result is held to, and each exception with its reason."""

import torch
from torch.testing._comparison import default_tolerances

# PyTorch does not say which of equal elements these pick, so an index need only lead to the right
# value. Each has the position of its argument `dim`, and the default.
ANY_OF_EQUAL_ELEMENTS = {
    "topk": (1, -1),
    "kthvalue": (1, -1),
    "mode": (0, -1),
    "median": (0, -1),
    "nanmedian": (0, -1),
    "sort": (0, -1),
    "argsort": (0, -1),
}

# How many units in the last place of the largest result still count as rounding.
ROUNDINGS = 4

# Their results are whatever was in memory.
UNINITIALISED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}


def is_random(info):
    """PyTorch's samples reseed the generator round each operator that draws from it."""
    names = getattr(getattr(info.op, "__code__", None), "co_names", ())
    is_attention = info.name in (
        "nn.functional.scaled_dot_product_attention",
        "nn.functional.multi_head_attention_forward",
    )
    return (
        info.name in UNINITIALISED
        or ("wrapper_set_seed" in names and not is_attention)
        or info.name == "rand_like"
    )


def is_random_sample(sample):
    """Attention is random only with dropout."""
    return sample.kwargs.get("dropout_p", 0) > 0


def comparable(info, sample, actual):
    """Gives the pairs of results that must be equal."""
    has_indices = len(actual) == 2 or info.name == "argsort"
    if (
        info.name not in ANY_OF_EQUAL_ELEMENTS
        or not has_indices
        or sample.kwargs.get("stable")
        or sample.tensors[0].dim() == 0
    ):
        return zip(actual, sample.expected, strict=True)
    position, default = ANY_OF_EQUAL_ELEMENTS[info.name]
    axis = (
        sample.args[position] if len(sample.args) > position else sample.kwargs.get("dim", default)
    )
    x = sample.tensors[0]

    def pick(indices):
        whole = indices if indices.dim() == x.dim() else indices.unsqueeze(axis)
        return x.gather(axis, whole).reshape(indices.shape)

    pairs = [
        *zip(actual[:-1], sample.expected[:-1], strict=True),
        (pick(actual[-1]), pick(sample.expected[-1])),
    ]
    if info.name in ("sort", "argsort"):  # each element still appears once
        pairs.append((actual[-1].sort(axis).values, sample.expected[-1].sort(axis).values))
    return pairs


def _widened(x):
    return x.double() if x.is_floating_point() else x.cdouble() if x.is_complex() else x.clone()


def is_rounding(sample, actual):
    """Whether results outside the tolerance are about as near to the exact answer as PyTorch's are.

    PyTorch's tolerances are for one order of operations. Sums that cancel, and half types, differ
    by more in another order. The exact answer is PyTorch's in float64.
    """
    try:
        exact = sample(*(_widened(x) for x in sample.tensors))
    except RuntimeError:
        return False
    for got, want, truth in zip(actual, sample.expected, exact, strict=True):
        if not isinstance(want, torch.Tensor) or got.shape != want.shape or got.dtype != want.dtype:
            return False
        if not (want.is_floating_point() or want.is_complex()) or want.numel() == 0:
            if not torch.equal(got, want):
                return False
            continue
        # PyTorch's may be infinite because a step on the way overflows a half type.
        finite = got.isfinite() & truth.isfinite()
        ours, scale = (torch.where(finite, x, 0).abs().max() for x in (got - truth, truth))
        theirs = torch.where(finite & want.isfinite(), want - truth, 0).abs().max()
        special = ~finite & (got != want) & ~(got.isnan() & want.isnan())
        if (
            special.any()
            or not ours <= 2 * theirs + ROUNDINGS * torch.finfo(want.dtype).eps * scale
        ):
            return False
    return True


def tolerance(info, input_type, result_type):
    """PyTorch's default for the type, or the widest that the entry declares for it on a CPU."""
    from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride

    rtol, atol = default_tolerances(result_type)
    for entry in info.decorators:
        if getattr(entry, "device_type", None) not in (None, "cpu"):
            continue
        for decorator in getattr(entry, "decorators", [entry]):
            if isinstance(decorator, toleranceOverride) and input_type in decorator.d:
                rtol, atol = (
                    max(rtol, decorator.d[input_type].rtol),
                    max(atol, decorator.d[input_type].atol),
                )
            elif isinstance(decorator, precisionOverride) and input_type in decorator.d:
                atol = max(atol, decorator.d[input_type])
    return rtol, atol
