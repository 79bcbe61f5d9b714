"""torchvision's detectors and its operators on boxes, unchanged."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torchvision import ops
from torchvision.models import detection

import tallow
from test.support import Function, assert_close


def some_boxes(count):
    corners = torch.rand(count, 2) * 90
    return torch.cat([corners, corners + 5 + torch.rand(count, 2) * 20], 1)


def test_suppression_by_class_of_any_number():
    def keep(boxes, scores, classes):
        sure = scores > 0.1
        return ops.batched_nms(boxes[sure], scores[sure], classes[sure], 0.4)

    def call(count, scale=1):
        return some_boxes(count), scale * torch.randperm(count) / count, torch.randint(5, (count,))

    code = ops.batched_nms.__code__
    executor = tallow.Executor(tallow.compile(Function(keep), call(9), (({0: Dim.DYNAMIC},) * 3,)))
    assert ops.batched_nms.__code__ is code
    for inputs in (call(2), call(50, 0), call(400), call(3000)):
        assert_close(executor(*inputs), keep(*inputs))


def test_operators_on_chosen_boxes():
    def forward(module, boxes, masks, sure, fine, coarse):
        boxes = ops.clip_boxes_to_image(boxes[sure], (100, 100))
        boxes = boxes[ops.remove_small_boxes(boxes, 1)]
        overlaps = (
            ops.box_iou,
            ops.generalized_box_iou,
            ops.distance_box_iou,
            ops.complete_box_iou,
        )
        losses = (
            ops.generalized_box_iou_loss,
            ops.distance_box_iou_loss,
            ops.complete_box_iou_loss,
        )
        return (
            ops.masks_to_boxes(masks[sure]),
            ops.box_convert(boxes, "xyxy", "cxcywh"),
            [overlap(boxes, boxes + 3) for overlap in overlaps],
            [loss(boxes, boxes + 3) for loss in losses],
            ops.sigmoid_focal_loss(boxes / 50, boxes / 100),
            module.pool({"fine": fine, "coarse": coarse}, [boxes], [(100, 100)]),
        )

    model = Function(
        forward, pool=ops.MultiScaleRoIAlign(["fine", "coarse"], 3, 2, canonical_scale=30)
    )
    boxes, masks, maps = (
        some_boxes(9),
        torch.rand(9, 6, 7) > 0.95,
        (torch.rand(1, 2, 25, 25), torch.rand(1, 2, 13, 13)),
    )
    calls = [(boxes, masks, torch.arange(9) < count, *maps) for count in (9, 1, 0)]
    executor = tallow.Executor(tallow.compile(model, calls[0]))
    for inputs in calls:
        assert_close(executor(*inputs), model(*inputs))


def lively(model, images):
    """Fresh weights make features vanish, and so give all boxes one score."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
            module.train()
    with torch.no_grad():
        model(images)
    return model.eval()


SMALL = {"min_size": 96, "max_size": 128}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ssdlite320_mobilenet_v3_large", {"detections_per_img": 20}),
        pytest.param(
            "retinanet_resnet50_fpn", SMALL | {"detections_per_img": 20}, marks=pytest.mark.full
        ),
        pytest.param(
            "fasterrcnn_resnet50_fpn",
            SMALL | {"box_detections_per_img": 20},
            marks=pytest.mark.full,
        ),
        (
            "maskrcnn_resnet50_fpn",
            SMALL | {"box_detections_per_img": 8, "rpn_post_nms_top_n_test": 40},
        ),
    ],
)
def test_a_detector(name, options):
    model = getattr(detection, name)(weights=None, weights_backbone=None, num_classes=4, **options)
    model = lively(model.eval(), list(torch.rand(8, 3, 80, 100)))
    image = torch.rand(3, 80, 100)
    executor = tallow.Executor(tallow.compile(model, ([image],)))
    # No score of an image of NaN passes a threshold.
    for x, has_boxes in ((image, True), (image * torch.nan, False), (image.flip(2), True)):
        with torch.no_grad():
            expected = model([x])
        assert (len(expected[0]["boxes"]) > 0) == has_boxes
        assert_close(executor([x]), expected, 2e-3)
