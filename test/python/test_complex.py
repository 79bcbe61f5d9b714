"""Complex numbers, beside real ones. The conformance suite has each operator alone."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim

from test.support import Function, check


def noise(*shape):
    return randn(shape, dtype=torch.complex64)


def functions(z):
    names = "exp expm1 log log1p sqrt sigmoid sgn "
    names += "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
    return [getattr(torch, name)(z) for name in names.split()]


def mixes(z, x, n):
    return (
        torch.cat([z, x, n]),
        torch.where(x > 0, z, n),
        z.masked_fill(x > 0, 2 - 1j),
        F.pad(z, (1, 2), value=3.0),
        (2j * x + z) / (n - 0.5j) ** 1.5,
        z.index_add(0, n[:, 0] % 4, z, alpha=2),
        torch.ones_like(z).cumsum(1) * torch.full_like(z, 1j),
        z == x,
        z * z[0] - z[1],
        z.var(1),
        torch.linalg.vector_norm(z, dim=0),
    )


def writes(z, x):
    z = z.clone()
    z.imag[1:] = x[1:]
    z.real.mul_(2)
    z[0] = x[0]
    torch.view_as_real(z)[2] += 1
    return z


def fourier_layer(module, x):
    spectrum = torch.fft.rfft2(x)
    mixed = torch.zeros_like(spectrum)
    mixed[..., :3, :4] = torch.einsum("bixy,ioxy->boxy", spectrum[..., :3, :4], module.weight)
    return torch.fft.irfft2(mixed, s=x.shape[-2:])


CASES = {
    "functions": lambda: (functions, (2 * noise(200),)),
    "functions on the axes": lambda: (
        functions,
        (torch.tensor([0, 0.5, -0.5, 2, -2, 0.5j, -0.5j, 2j, -3j, 1e-20]),),
    ),
    "with other types": lambda: (mixes, (noise(4, 5), randn(4, 5), torch.randint(9, (4, 5)))),
    "writes to the parts": lambda: (writes, (noise(4, 5), randn(4, 5))),
    "products": lambda: (
        lambda a, b: (
            a @ b.mH,
            torch.einsum("ij,kj,kl->il", a, b, b),
            torch.linalg.inv(a),
            torch.linalg.det(a),
            torch.linalg.solve(a, b.T),
        ),
        (noise(5, 5) + 3 * torch.eye(5), noise(3, 5)),
    ),
    "layers": lambda: (
        nn.Sequential(
            nn.Conv2d(2, 3, 3, dtype=torch.complex64), nn.Linear(4, 2, dtype=torch.complex64)
        ),
        (noise(1, 2, 6, 6),),
    ),
    "a Fourier layer": lambda: (
        Function(fourier_layer, weight=noise(2, 2, 3, 4)),
        (randn(1, 2, 8, 10),),
    ),
    "a complex signal": lambda: (
        lambda z: torch.stft(z, 8, window=torch.hann_window(8), return_complex=True),
        (noise(40),),
    ),
    "state": lambda: (
        Function(lambda m, z: m.held.mul_(0.5j).add_(z).clone(), held=noise(3)),
        (noise(3),),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_pytorch(name, tmp_path):
    model, example = CASES[name]()
    check(model, example, tmp_path, calls=[example])


def test_any_size(tmp_path):
    check(
        lambda z: (z * 2j).exp().cumsum(0),
        (noise(4, 3),),
        tmp_path,
        calls=[(noise(9, 3),)],
        dynamic_shapes=({0: Dim.DYNAMIC},),
    )
