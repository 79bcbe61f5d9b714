"""Small models with odd sizes, which the kernels for firmware were not tuned on."""

from collections.abc import Callable

import torch
from torch import nn

Case = tuple[nn.Module, tuple[int, ...]]


class _Inverted(nn.Module):
    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        wide = 3 * channels
        self.layers = nn.Sequential(
            nn.Conv2d(channels, wide, 1),
            nn.ReLU6(),
            nn.Conv2d(wide, wide, kernel, padding=kernel // 2, groups=wide),
            nn.ReLU6(),
            nn.Conv2d(wide, channels, 1),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.layers(x)


def _lenet() -> Case:
    layers = [nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 15, 5), nn.ReLU()]
    layers += [nn.MaxPool2d(2), nn.Flatten(), nn.Linear(240, 83), nn.ReLU(), nn.Linear(83, 10)]
    return nn.Sequential(*layers).eval(), (1, 1, 28, 28)


def _inverted_residuals() -> Case:
    layers = [nn.Conv2d(3, 11, 3, 2, 1), nn.ReLU(), _Inverted(11, 3), nn.Conv2d(11, 19, 3, 2, 1)]
    layers += [_Inverted(19, 5), _Inverted(19, 7), nn.AvgPool2d(3, 2), nn.Conv2d(19, 5, 1)]
    return nn.Sequential(*layers).eval(), (1, 3, 45, 45)


def _gestures() -> Case:
    layers = [nn.Conv1d(3, 21, 7), nn.ReLU(), nn.Conv1d(21, 21, 5, dilation=2), nn.ReLU()]
    layers += [nn.Conv1d(21, 37, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(37, 6)).eval(), (1, 3, 125)


TINY_MODELS: dict[str, Callable[[], Case]] = {
    "LeNet": _lenet,
    "inverted residuals": _inverted_residuals,
    "1-D gestures": _gestures,
}
