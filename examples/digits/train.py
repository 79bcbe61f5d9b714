"""Trains digits.pt2, the model that tools/demo runs, and saves some images to quantize it with.

It needs torch and scikit-learn.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0): images of 8x8 values from 0 to 16.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).resolve().parent
TRAINING_IMAGES = 1500
CALIBRATION_IMAGES = 100


class Digits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.classifier = nn.Linear(32 * 4 * 4, 10)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.features(pixels / 16).flatten(1)).softmax(1)


def train(images: torch.Tensor, labels: torch.Tensor) -> Digits:
    model = Digits()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            nn.functional.nll_loss((model(images[batch]) + 1e-9).log(), labels[batch]).backward()
            optimizer.step()
    model.eval()
    return model


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    images = torch.tensor(data.images, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(data.target)
    model = train(images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES])
    np.savez_compressed(HERE / "calibration.npz", pixels=images[:CALIBRATION_IMAGES].numpy())
    images, labels = images[TRAINING_IMAGES:], labels[TRAINING_IMAGES:]
    print(f"held-out accuracy: {(model(images).argmax(1) == labels).float().mean():.1%}")

    program = torch.export.export(model, (images[:1].clone(),))
    for node in program.graph.nodes:  # keeps this machine's folders out of the file
        if trace := node.meta.get("stack_trace"):
            for folder in (HERE, Path(torch.__file__).parent.parent):
                trace = trace.replace(f"{folder}/", "")
            node.meta["stack_trace"] = trace
    torch.export.save(program, HERE / "digits.pt2")
    rows = images[labels == 7][0, 0].int().tolist()
    (HERE / "seven.txt").write_text("".join(" ".join(f"{v:2}" for v in row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
