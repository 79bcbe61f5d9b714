"""Rounds a matrix to int8, or to 4 bits by GPTQ (Frantar et al., 2022)."""

import torch
from torch import Tensor, nn

from tallow._pretrained.job import refuse
from tallow._pretrained.operators import GROUP

LEAST_SCALE = 1e-20
# A share of each input's own power. One of the mean would drown all others where a few are huge.
DAMPING = 0.02
BLOCK = 128
# How many weights are worked on at once, which keeps them in the CPU's cache.
PIECE = 1 << 18


def _pieces(matrix: Tensor) -> tuple[Tensor, ...]:
    pieces: tuple[Tensor, ...] = matrix.split(max(PIECE // matrix.shape[1], 1))
    if not all(piece.sum().isfinite() for piece in pieces):
        raise refuse("some of its weights are NaN or infinite", "compile it without a mode")
    return pieces


def to_bytes(matrix: Tensor) -> tuple[Tensor, Tensor]:
    levels, scales, first = torch.empty(matrix.shape, dtype=torch.int8), torch.empty(len(matrix)), 0
    for piece in _pieces(matrix):
        rows = slice(first, first := first + len(piece))
        scales[rows] = (piece.abs().amax(1) / 127).clamp(min=LEAST_SCALE)
        levels[rows] = (piece / scales[rows, None]).round_()
    return levels, scales


class Inputs:
    """What GPTQ needs to know of a layer's inputs."""

    def __init__(self, rows: Tensor) -> None:
        rows = (
            nn.functional.pad(rows, (0, -rows.shape[1] % GROUP)) if rows.shape[1] % GROUP else rows
        )
        moments = rows.T @ rows / len(rows)
        power = moments.diagonal()
        power = power + 0.01 * power.median() + 1e-6 * power.mean() + LEAST_SCALE
        # The strongest inputs go first, so that the others can make up for their errors.
        self.order = power.argsort(descending=True, stable=True)
        backwards = self.order.flip(0)
        root = power[backwards].sqrt()
        correlations = moments[backwards][:, backwards].div_(root).div_(root[:, None])
        # Fewer samples tell less of the correlations.
        correlations.diagonal().fill_(1 + DAMPING * max(1, 8 * rows.shape[1] / len(rows)))
        # The moments are U U' with U upper triangular. An error for input i then moves the best
        # weight for input j by U[i, j] / U[j, j] of it.
        upper = torch.linalg.cholesky(correlations).mul_(root[:, None]).flip(0, 1)
        self.feedback = upper / upper.diagonal()
        self.residual_power = torch.empty_like(power).scatter_(0, self.order, upper.diagonal() ** 2)


def _best_scales(groups: Tensor, importance: Tensor) -> Tensor:
    """Tries some round the one that makes a group's extreme -8, and fits each to its levels."""
    extreme = groups.gather(2, groups.abs().argmax(2, keepdim=True))
    extreme = torch.where(extreme.abs() < LEAST_SCALE, LEAST_SCALE, extreme)
    shares = groups / extreme
    best, best_fit = torch.ones_like(extreme), torch.zeros_like(extreme)
    for reach in (6.6, 7.0, 7.3, 7.6, 7.8, 8.0, 8.2, 8.4, 8.7, 9.0, 9.4):
        levels = (shares * -reach).round_().clamp_(-8, 7)
        weighted = levels * importance
        cross = (weighted * shares).sum(2, keepdim=True)
        scale = cross / weighted.mul_(levels).sum(2, keepdim=True)
        is_better = scale * cross > best_fit
        best, best_fit = scale.where(is_better, best), (scale * cross).where(is_better, best_fit)
    return (best * extreme)[..., 0].bfloat16()


def _feed_errors_forward(matrix: Tensor, scales: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
    """It works on the transpose, where an input's weights lie together."""
    errors = matrix.T[inputs.order]  # a row's weights, until it is rounded
    steps, groups = scales.float().T.contiguous(), inputs.order // GROUP
    levels, squares = torch.empty_like(errors), torch.zeros(len(matrix))
    for first in range(0, len(errors), BLOCK):
        block = slice(first, first + BLOCK)
        targets = torch.addmm(errors[block], inputs.feedback[:first, block].T, errors[:first])
        within, own_steps = inputs.feedback[block, block].T.contiguous(), steps[groups[block]]
        for i, (target, step, level) in enumerate(
            zip(targets, own_steps, levels[block], strict=True)
        ):
            target.addmv_(errors[first : first + i].T, within[i, :i])
            torch.div(target, step, out=level).round_().clamp_(-8, 7)
            errors[first + i].addcmul_(level, step, value=-1)
        missed = targets.addcmul_(levels[block], own_steps, value=-1)
        squares += inputs.residual_power[inputs.order[block]] @ missed.square_()
    return levels[inputs.order.argsort()].T, squares


def _padded_with_scales(matrix: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    matrix = nn.functional.pad(matrix, (0, -matrix.shape[1] % GROUP))
    importance = importance / importance.amax(1, keepdim=True)
    groups = (piece.unflatten(1, (-1, GROUP)) for piece in _pieces(matrix))
    return matrix, torch.cat([_best_scales(piece, importance) for piece in groups])


def _packed(levels: Tensor) -> Tensor:
    nibbles = (levels + 8).to(torch.uint8)
    return (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).contiguous()


def to_nearest_nibbles(matrix: Tensor) -> tuple[Tensor, Tensor]:
    matrix, scales = _padded_with_scales(matrix, torch.ones(1, GROUP))
    levels = (matrix / scales.float().repeat_interleave(GROUP, 1)).round_().clamp_(-8, 7)
    return _packed(levels), scales


def to_nibbles(matrix: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the levels, the scales, and the mean square of each output's error."""
    matrix, scales = _padded_with_scales(matrix, inputs.residual_power.view(-1, GROUP))
    levels, squares = _feed_errors_forward(matrix, scales, inputs)
    return _packed(levels), scales, squares
