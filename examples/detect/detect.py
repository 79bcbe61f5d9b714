"""Draws the objects that DETR finds in a photograph. Needs transformers, timm and scikit-image.

Usage: python detect.py [PHOTO] [-o boxes.png]
"""

import argparse

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import nn
from torchvision.ops import box_convert
from transformers import AutoModelForObjectDetection

import tallow

SIDE = 640
LEAST_SCORE = 0.8


class Detector(nn.Module):
    """From the bytes of a picture of any size to its boxes, which leaves an app little to do."""

    def __init__(self) -> None:
        super().__init__()
        self.detr = AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406])[:, None, None])
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225])[:, None, None])

    def forward(self, picture: torch.Tensor) -> dict[str, torch.Tensor]:
        planes = picture.permute(2, 0, 1)[None]
        small = nn.functional.interpolate(planes, (SIDE, SIDE), mode="bilinear", antialias=True)
        found = self.detr((small / 255 - self.mean) / self.deviation)
        scores, labels = found.logits[0].softmax(1)[:, :-1].max(1)  # the last class is "nothing"
        sure = scores > LEAST_SCORE
        left, top, right, bottom = box_convert(found.pred_boxes[0], "cxcywh", "xyxy").unbind(1)
        height, width = picture.shape[:2]
        boxes = torch.stack([left * width, top * height, right * width, bottom * height], 1)
        return {"boxes": boxes[sure], "scores": scores[sure], "labels": labels[sure]}


def compile_detector() -> tallow.Program:
    model = Detector().eval()
    names = model.detr.config.id2label
    return tallow.compile(
        model,
        (torch.zeros(480, 600, 3, dtype=torch.uint8),),
        ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},),
        metadata={"labels": "\n".join(names.get(index, "") for index in range(max(names) + 1))},
    )


def read_photo(path: str | None) -> Image.Image:
    if path is not None:
        return ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    from skimage import data

    return Image.fromarray(data.coffee())  # by Rachel Michetti, CC0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?")
    parser.add_argument("-o", "--output", default="boxes.png")
    arguments = parser.parse_args()
    photo = read_photo(arguments.photo)

    program = compile_detector()  # program.save("detr.tlw") is all that an app ships
    found = tallow.Executor(program)(np.asarray(photo))

    labels = program.metadata["labels"].split("\n")
    pen = ImageDraw.Draw(photo)
    for box, score, label in zip(found["boxes"], found["scores"], found["labels"], strict=True):
        text = f"{labels[label]} {score:.0%}"
        print(text, "at", *(round(edge) for edge in box.tolist()))
        pen.rectangle(box.tolist(), outline="yellow", width=3)
        pen.text(
            (max(box[0], 0) + 6, max(box[1], 0) + 4),
            text,
            "yellow",
            font_size=18,
            stroke_width=2,
            stroke_fill="black",
        )
    photo.save(arguments.output)


if __name__ == "__main__":
    main()
