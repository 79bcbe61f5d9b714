"""Writes .pte files with ExecuTorch's own exporter."""

import copy

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn

from test.frontends.support import check_file
from test.support import Function, export


def save(path, exported, xnnpack=False, **config):
    edge = to_edge_transform_and_lower(
        exported,
        partitioner=[XnnpackPartitioner()] if xnnpack else None,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    program = edge.to_executorch(ExecutorchBackendConfig(**config))
    path.write_bytes(program.buffer)
    program.write_tensor_data_to_file(path.parent)
    return path


def check(path, model, *calls, xnnpack=False, dynamic_shapes=None, tolerance=1e-5, **config):
    """Against the model in PyTorch."""
    model = model if isinstance(model, nn.Module) else Function(model)
    save(path, export(copy.deepcopy(model), calls[0], dynamic_shapes), xnnpack, **config)
    with torch.no_grad():
        return check_file(path, calls, [model(*inputs) for inputs in calls], tolerance)


def network():
    """It takes [batch, 3, height, width]."""
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU6(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)),
    ).eval()


def save_network(path, xnnpack=True):
    return save(path, export(network(), [torch.randn(1, 3, 16, 16)]), xnnpack)
