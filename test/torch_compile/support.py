import torch
from torch import nn
from torch.profiler import profile

from test.support import assert_close, clone


def compiled(model, dynamic=None, fullgraph=False, **options):
    options = {"fallback": "error"} | options
    return torch.compile(
        model, backend="tallow", dynamic=dynamic, fullgraph=fullgraph, options=options
    )


def agree(fast, plain, *inputs):
    """On the results, their strides, and what becomes of the inputs."""
    ours, theirs = clone(inputs), clone(inputs)
    with torch.no_grad():
        actual, expected = fast(*ours), plain(*theirs)
    assert_close(actual, expected)
    assert_close(ours, theirs)
    return actual, expected


def in_pytorch(function, *inputs):
    """The names of the operators that PyTorch runs for a call."""
    with torch.no_grad(), profile() as recorded:
        function(*inputs)
    return {event.name.removeprefix("aten::") for event in recorded.events()}


def small_cnn():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 4),
    )
    return model.eval()


@torch.library.custom_op("tallow_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    """An operator that Tallow lacks, and that has no decomposition."""
    return x * 2


twice.register_fake(torch.empty_like)
twice.register_autograd(lambda _, gradient: gradient * 2)
