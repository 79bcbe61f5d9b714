"""Real photographs and text, from the packages that ship them."""

import pydoc_data.topics
import re

import numpy as np

_PHOTOGRAPHS = (
    "astronaut",
    "chelsea",
    "coffee",
    "rocket",
    "hubble_deep_field",
    "retina",
    "immunohistochemistry",
    "camera",
)
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def photographs(half: int, crops: int, size: int = 224) -> np.ndarray:
    """Normalised crops [n, 1, 3, size, size]. The two halves, 0 and 1, share no photograph."""
    import skimage

    random = np.random.default_rng(half)
    images = []
    for name in _PHOTOGRAPHS[half::2]:
        image = getattr(skimage.data, name)()
        image = skimage.color.gray2rgb(image) if image.ndim == 2 else image
        for _ in range(crops):
            side = int(min(image.shape[:2]) * random.uniform(0.5, 1))
            top, left = (random.integers(size - side + 1) for size in image.shape[:2])
            crop = skimage.transform.resize(
                image[top : top + side, left : left + side], (size, size)
            )
            images.append(((crop - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None])
    return np.ascontiguousarray(images, np.float32)


def prose() -> str:
    """The paragraphs of Python's language reference, without its code."""
    texts = (pydoc_data.topics.topics[name] for name in sorted(pydoc_data.topics.topics))
    paragraphs = dict.fromkeys(p for text in texts for p in text.split("\n\n"))
    return "\n\n".join(
        " ".join(p.split()) for p in paragraphs if re.match(r"[A-Z]", p) and len(p) > 150
    )
