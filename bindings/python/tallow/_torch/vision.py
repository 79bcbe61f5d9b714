"""Stands in for those parts of torchvision that branch or loop on a number of boxes."""

import contextlib
import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torchvision.models.detection import _utils, anchor_utils, roi_heads, transform
from torchvision.ops import boxes as box_ops
from torchvision.ops import poolers

from tallow._torch import sizes

_original_nms = types.FunctionType(box_ops.batched_nms.__code__, vars(box_ops))


@torch.library.custom_op("tallow::batched_nms", mutates_args=())  # type: ignore[untyped-decorator]
def _suppress(
    boxes: torch.Tensor, scores: torch.Tensor, groups: torch.Tensor, iou_threshold: float
) -> torch.Tensor:
    return _original_nms(boxes, scores, groups, iou_threshold)


@_suppress.register_fake  # type: ignore[untyped-decorator]
def _(boxes: torch.Tensor, *_: Any) -> torch.Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _overlaps_shape(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a.new_empty(a.shape[0], b.shape[0], dtype=torch.float32)


# Some versions lack the operator, and some may have its shape.
with contextlib.suppress(RuntimeError):
    torch.library.register_fake("torchvision::box_iou_rotated", _overlaps_shape)


def stand_in(stack: contextlib.ExitStack) -> None:
    for owner, name, value in (
        # Users import these two by name, so the functions themselves must change.
        (box_ops.batched_nms, "__code__", _batched_nms.__code__),
        (box_ops.masks_to_boxes, "__code__", _masks_to_boxes.__code__),
        (_utils.BoxCoder, "decode", _decode),
        (poolers.MultiScaleRoIAlign, "forward", _pool_from_levels),
        (
            anchor_utils.AnchorGenerator,
            "set_cell_anchors",
            _only_if_needed(anchor_utils.AnchorGenerator.set_cell_anchors),
        ),
        (transform, "paste_masks_in_image", _paste_masks),
    ):
        stack.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
    stack.enter_context(sizes.keeping_dynamic([vars(poolers), vars(transform)]))


# These two run with torchvision's globals.
def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    return torch.ops.tallow.batched_nms(boxes, scores, idxs, iou_threshold)


def _masks_to_boxes(masks: Any) -> Any:
    firsts, lasts = [], []
    for across in (1, 2):
        is_covered = masks.bool().any(across)
        places = torch.arange(is_covered.shape[1])
        firsts.append(torch.where(is_covered, places, is_covered.shape[1]).amin(1))
        lasts.append(torch.where(is_covered, places, -1).amax(1))
    return torch.where(lasts[0][:, None] < 0, 0, torch.stack(firsts + lasts, 1)).float()


def _only_if_needed(convert: Callable[..., None]) -> Callable[..., None]:
    """Assigning the same anchors again would look like state."""

    def set_cell_anchors(generator: Any, dtype: Any, device: Any) -> None:
        if any((x.dtype, x.device) != (dtype, device) for x in generator.cell_anchors):
            convert(generator, dtype, device)

    return set_cell_anchors


def _decode(coder: Any, codes: torch.Tensor, boxes: Sequence[torch.Tensor]) -> torch.Tensor:
    return coder.decode_single(codes.flatten(1), torch.cat(list(boxes))).unflatten(1, (-1, 4))


def _pool_from_levels(pooler: Any, x: Any, boxes: Any, image_shapes: Any) -> torch.Tensor:
    """torchvision keeps the scales that it finds in the first call. These are the example's."""
    features = poolers._filter_input(x, pooler.featmap_names)
    scales, levels = pooler.scales, pooler.map_levels
    if scales is None or levels is None:
        height = max(_example(shape[0]) for shape in image_shapes)
        powers = [round(math.log2(_example(level.shape[-2]) / height)) for level in features]
        scales = [2.0**power for power in powers]
        levels = poolers.LevelMapper(
            -powers[0], -powers[-1], pooler.canonical_scale, pooler.canonical_level
        )
    return poolers._multiscale_roi_align(
        features, boxes, pooler.output_size, pooler.sampling_ratio, scales, levels
    )


def _example(size: Any) -> int:
    return int(size.node.hint if isinstance(size, torch.SymInt) else size)


def _paste_masks(
    masks: torch.Tensor, boxes: torch.Tensor, image_shape: Any, padding: int = 1
) -> torch.Tensor:
    """Resizing a mask and placing it is a matrix product on each side."""
    masks, scale = roi_heads.expand_masks(masks, padding)
    left, top, right, bottom = roi_heads.expand_boxes(boxes, scale).long()[:, :, None].unbind(1)
    size = masks.shape[-1]

    def weights(first: torch.Tensor, last: torch.Tensor, pixels: Any) -> torch.Tensor:
        place = torch.arange(pixels) - first
        step = torch.full((), size, dtype=masks.dtype) / (last - first + 1).clamp(min=1)
        source = (step * (place + 0.5) - 0.5).clamp(0, size - 1)
        nearness = (1 - (source[:, :, None] - torch.arange(size)).abs()).clamp(min=0)
        return nearness * ((place >= 0) & (place <= last - first))[:, :, None]

    columns = torch.bmm(masks[:, 0], weights(left, right, image_shape[1]).transpose(1, 2))
    return torch.bmm(weights(top, bottom, image_shape[0]), columns)[:, None]
