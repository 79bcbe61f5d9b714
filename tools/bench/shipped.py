"""Times models as people ship them, on one thread and in turns, and what trim gives back."""

import copy
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import nn
from torchvision.models import detection

import tallow
from tools.bench.operators import turn
from tools.bench.startup import private_megabytes

COLUMNS = ("Model", "Beside", "Its ms", "Tallow ms", "Ratio")
DETECTORS = (
    "ssdlite320_mobilenet_v3_large",
    "retinanet_resnet50_fpn",
    "fasterrcnn_resnet50_fpn",
    "maskrcnn_resnet50_fpn",
)


class _Adapted(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.lora_a = nn.Linear(base.in_features, rank, bias=False)
        self.lora_b = nn.Linear(rank, base.out_features, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(x) + self.lora_b(self.lora_a(x)) * 2


def _layers() -> nn.Sequential:
    """The feed-forward layers of a small transformer."""
    blocks = [
        (nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768), nn.LayerNorm(768)) for _ in range(4)
    ]
    return nn.Sequential(*(layer for block in blocks for layer in block))


def _runner(model: nn.Module, x: object, **options: object) -> Callable[[], object]:
    return partial(tallow.Executor(tallow.compile(model, (x,), **options), threads=1), x)


def _row(
    name: str, beside: str, other: Callable[[], object], own: Callable[[], object], rounds: int
) -> list[str]:
    turns = [(turn(other), turn(own)) for _ in range(rounds + 1)][1:]
    milliseconds = [f"{1000 * statistics.median(times):.2f}" for times in zip(*turns, strict=True)]
    return [name, beside, *milliseconds, f"{statistics.median(b / a for a, b in turns):.2f}"]


def adapters(rounds: int) -> Iterator[list[str]]:
    """A merged model takes as long as the base."""
    base = _layers()
    adapted = nn.Sequential(*(_Adapted(m, 8) if isinstance(m, nn.Linear) else m for m in base))
    for mode in (None, "int8-dynamic", "int4"):
        for rows in (1, 128):
            x = torch.randn(1, rows, 768)
            own = _runner(adapted, x, quantize=mode, replaceable=["*.lora_*"])
            yield _row(
                f"LoRA of rank 8, {mode or 'float32'}, {rows} rows",
                "merged",
                _runner(base, x, quantize=mode),
                own,
                5 * rounds,
            )


def torchao_models(rounds: int) -> Iterator[list[str]]:
    from torchao import quantization as ao

    base = _layers()
    for name, config in {
        "int8 weights": ao.Int8WeightOnlyConfig(),
        "int8": ao.Int8DynamicActivationInt8WeightConfig(),
        "int4 in groups": ao.Int8DynamicActivationIntxWeightConfig(
            weight_dtype=torch.int4, weight_granularity=ao.PerGroup(32)
        ),
    }.items():
        model = copy.deepcopy(base)
        ao.quantize_(model, config)
        for rows in (1, 128):
            x = torch.randn(1, rows, 768)
            yield _row(
                f"torchao {name}, {rows} rows",
                "float32",
                _runner(base, x),
                _runner(model, x),
                rounds,
            )


def detectors(rounds: int) -> Iterator[list[str]]:
    images = [torch.rand(3, 320, 480)]
    for name in DETECTORS:
        sizes = {} if "ssd" in name else {"min_size": 320}
        model = getattr(detection, name)(weights=None, weights_backbone=None, **sizes).eval()
        yield _row(name, "eager", partial(model, images), _runner(model, images), min(rounds, 3))


def measure(rounds: int) -> Iterator[list[str]]:
    torch.set_num_threads(1)
    with torch.no_grad():
        for rows in (adapters, torchao_models, detectors):
            yield from rows(rounds)


def megabytes_around_trim() -> tuple[float, float]:
    """What one large batch has added to the process, before a trim and after it."""
    small, large = torch.randn(2, 768), torch.randn(8192, 768)
    executor = tallow.Executor(
        tallow.compile(_layers(), (small,), ({0: torch.export.Dim.DYNAMIC},))
    )
    executor(small)
    start = private_megabytes()
    executor(large)
    executor(small)
    held = private_megabytes()
    executor.trim()
    executor(small)
    return held - start, private_megabytes() - start
