"""Frames as a camera would give them."""

import numpy as np
from PIL import Image


def to_yuv(rgb):
    """Y, and U and V for each 2x2 pixels, by Pillow's conversion for JPEG."""
    full = np.asarray(Image.fromarray(np.ascontiguousarray(rgb)).convert("YCbCr"))
    return np.ascontiguousarray(full[..., 0]), np.ascontiguousarray(full[::2, ::2, 1:])
