"""Labels a photograph with a pretrained ResNet-18. Needs timm, and scikit-image for its cat.

Usage: python classify.py [PHOTO]
"""

import sys

import numpy as np
import timm
from PIL import Image

import tallow


def read_photo(path: str | None) -> Image.Image:
    if path is not None:
        return Image.open(path).convert("RGB")
    from skimage import data

    return Image.fromarray(data.chelsea())  # by Stefan van der Walt, CC0


def main() -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = preprocess(read_photo(sys.argv[1] if len(sys.argv) > 1 else None)).unsqueeze(0)

    program = tallow.compile(model, (pixels,))  # program.save("resnet18.tlw") is what an app ships
    logits = tallow.Executor(program)(pixels.numpy())[0]

    chances = np.exp(logits - logits.max())
    chances /= chances.sum()
    labels = timm.data.ImageNetInfo()
    for index in chances.argsort()[:-4:-1]:
        print(f"{chances[index]:6.1%}  {labels.index_to_description(index)}")


if __name__ == "__main__":
    main()
