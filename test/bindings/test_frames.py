"""tallow_frame_write, against PyTorch's resizing and scikit-image's colour spaces."""

import ctypes

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from skimage import color, data

import tallow
from tallow import _native
from test.bindings.frames import to_yuv

RGBA, BGRA, YUV_601, YUV_601_VIDEO, YUV_709, YUV_709_VIDEO = range(6)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Plane(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in ("data", "size", "row", "pixel"))


class Frame(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_int32 * 4), ("planes", Plane * 3))


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("numbers", ctypes.c_float * 7),
        ("zero_point", ctypes.c_int32),
    )


def frame_of(kind, rotation, *arrays):
    """The arrays must outlive it."""
    spans = (np.lib.array_utils.byte_bounds(array) for array in arrays)
    planes = (Plane(a, b - a, *x.strides[:2]) for (a, b), x in zip(spans, arrays, strict=True))
    return Frame((kind, arrays[0].shape[1], arrays[0].shape[0], rotation), tuple(planes))


def write(frame, shape, dtype=np.float32, scale=0, zero_point=0):
    result = np.zeros(shape, dtype)
    kind = _native.TYPES.index(result.dtype.name)
    tensor = _native.Tensor(result.ctypes.data, result.nbytes, kind, result.ndim, shape)
    options = Options(ctypes.sizeof(Options), (*MEAN, *STD, scale), zero_point)
    function = _native.runtime().tallow_frame_write
    function.restype = ctypes.c_void_p
    _native.check(function(*map(ctypes.byref, (frame, options, tensor))))
    return result


def levels(rgb, rotation, height, width):
    """[3, height, width], from 0 to 255."""
    height, width = (width, height) if rotation % 180 else (height, width)
    rows = max(min(len(rgb), rgb.shape[1] * height // width), 1)
    columns = max(min(rgb.shape[1], len(rgb) * width // height), 1)
    top, left = (len(rgb) - rows) // 2, (rgb.shape[1] - columns) // 2
    crop = torch.tensor(rgb[top : top + rows, left : left + columns].copy()).permute(2, 0, 1)
    resized = F.interpolate(crop[None].double(), (height, width), mode="bilinear", antialias=True)
    return resized[0].clamp(0, 255).rot90(-rotation // 90, (1, 2)).numpy()


def normalized(picture):
    return (picture / 255 - np.reshape(MEAN, (3, 1, 1))) / np.reshape(STD, (3, 1, 1))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("size", [(224, 224), (97, 160), (500, 333), (1, 1)])
@pytest.mark.parametrize("kind", [RGBA, BGRA])
def test_it_crops_resizes_and_turns(kind, size, rotation):
    rgb = data.coffee()[:399, :591]
    pixels = np.full((399, 600, 4), 255, np.uint8)[:, :591]  # with padding after each row
    pixels[..., :3] = rgb if kind == RGBA else rgb[..., ::-1]
    result = write(frame_of(kind, rotation, pixels), (1, 3, *size))
    np.testing.assert_allclose(result[0], normalized(levels(rgb, rotation, *size)), atol=2e-5)


def rgb_of(kind, yuv):
    if kind == YUV_601_VIDEO:
        return color.ycbcr2rgb(yuv) * 255
    analog = (yuv - (0, 128, 128)) / 255
    if kind == YUV_709_VIDEO:
        analog = (yuv - (16, 128, 128)) / (219, 224, 224)
    if kind == YUV_601:
        return color.ypbpr2rgb(analog) * 255
    # As ITU-T H.273 lists them.
    return analog @ np.array([[1, 1, 1], [0, -0.18732, 1.8556], [1.5748, -0.46812, 0]]) * 255


@pytest.mark.parametrize("layout", ["NV12", "NV21", "I420"])
@pytest.mark.parametrize("kind", [YUV_601, YUV_601_VIDEO, YUV_709, YUV_709_VIDEO])
def test_yuv(kind, layout):
    luma, chroma = to_yuv(data.coffee()[:399, :591])
    u, v = np.moveaxis(chroma[..., ::-1].copy()[..., ::-1] if layout == "NV21" else chroma, 2, 0)
    if layout == "I420":
        u, v = u.copy(), v.copy()
    yuv = np.dstack([luma, chroma.repeat(2, 0).repeat(2, 1)[:399, :591]]).astype(float)
    result = write(frame_of(kind, 90, luma, u, v), (3, 224, 224))
    np.testing.assert_allclose(
        result, normalized(levels(rgb_of(kind, yuv), 90, 224, 224)), atol=1e-4
    )


def test_bytes_with_the_channels_last():
    pixels = np.dstack([data.coffee(), data.coffee()[..., 0]])
    frame, expected = frame_of(RGBA, 270, pixels), levels(pixels[..., :3], 270, 64, 48)
    plain = write(frame, (1, 64, 48, 3), np.uint8)[0].transpose(2, 0, 1)
    assert np.abs(plain - expected).max() < 0.501
    quantized = write(frame, (1, 64, 48, 3), np.int8, 0.01, -14)[0].transpose(2, 0, 1)
    assert np.abs(quantized - (normalized(expected) / 0.01 - 14).clip(-128, 127)).max() < 0.501


@pytest.mark.parametrize(
    ("field", "value"),
    [("size", 191), ("row", 23), ("row", 2**64 - 24), ("pixel", 3), ("pixel", 2**63), ("data", 0)],
)
def test_a_plane_that_does_not_hold_the_frame_is_refused(field, value):
    pixels = np.zeros((8, 6, 4), np.uint8)
    frame = frame_of(BGRA, 0, pixels)
    setattr(frame.planes[0], field, value)
    with pytest.raises(tallow.Error, match="does not hold a frame of 6 by 8"):
        write(frame, (3, 4, 4))


def test_other_wrong_arguments_are_refused():
    pixels = np.zeros((8, 6, 4), np.uint8)
    for kind, rotation in ((6, 0), (BGRA, 45), (BGRA, -90)):
        with pytest.raises(tallow.Error, match="a frame cannot have"):
            write(frame_of(kind, rotation, pixels), (3, 4, 4))
    for target in (((2, 3, 4, 4),), ((4, 4, 4),), ((3, 4, 4), np.int8), ((3, 4, 4), np.int64)):
        with pytest.raises(tallow.Error, match="a frame cannot be written"):
            write(frame_of(BGRA, 0, pixels), *target)
