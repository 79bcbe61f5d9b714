"""Writes the camera apps' model.tlw and labels.txt, from a pretrained ResNet-18. Needs timm.

Usage: python export_model.py FOLDER
"""

import sys
from pathlib import Path

import timm
import torch

import tallow


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    model = torch.nn.Sequential(network, torch.nn.Softmax(1)).eval()
    program = tallow.compile(model, (torch.zeros(1, 3, 224, 224),), quantize="int8-dynamic")
    program.save(folder / "model.tlw")
    names = timm.data.ImageNetInfo().label_descriptions()
    labels = "".join(f"{name.split(',')[0]}\n" for name in names)
    (folder / "labels.txt").write_text(labels, encoding="utf-8")


if __name__ == "__main__":
    main()
