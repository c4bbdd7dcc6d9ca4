"""Fill masked pixels from the pixels around them.

Nothing here is learned, so a censor cannot paint patterns that fool its adversary. Pictures are floats in
[0, 1] of shape (n, 3, height, width), and masks have one channel.
"""

import torch
from torch import Tensor
from torch.nn import functional

TENSION = 0.3
SOLVER_STEPS = 24


def rough_fill(x: Tensor, mask: Tensor) -> Tensor:
    """Weighted means of the unmasked pixels, from as far away as it takes. Differentiable in a soft mask."""
    weight = (1 - mask) ** 2
    sums = _pull(torch.cat([x * weight, weight], dim=1))
    return (sums[:, :3] + 0.5e-12) / (sums[:, 3:] + 1e-12)


def _pull(sums: Tensor) -> Tensor:
    """The sums over each pixel's neighbours, plus those over ever wider windows at ever smaller weights."""
    if max(sums.shape[2:]) == 1:
        return sums
    coarse = _pull(functional.avg_pool2d(sums, 2, ceil_mode=True))
    wide = functional.interpolate(coarse, size=sums.shape[2:], mode="bilinear")
    return _neighbours(sums) / 4 + 0.1 * wide


def smooth_fill(x: Tensor, mask: Tensor) -> Tensor:
    """`x` with a membrane under tension stretched over the Boolean `mask`. Masked values are never read.

    The masked pixels minimise uᵀ(L² + TENSION·L)u, where L is the Laplacian, by conjugate gradients.
    L² carries slopes and edges into a gap; L keeps them from overshooting in a wide one.
    """
    hole = mask.to(x.dtype)
    u = torch.where(mask, rough_fill(x, hole), x)

    def force(v: Tensor) -> Tensor:
        bend = 4 * v - _neighbours(v)
        return hole * ((4 + TENSION) * bend - _neighbours(bend))

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum((2, 3), keepdim=True) + 1e-20

    direction = residual = -force(u)
    size = dot(residual, residual)
    for _ in range(SOLVER_STEPS):
        response = force(direction)
        step = size / dot(direction, response)
        u = u + step * direction
        residual = residual - step * response
        size, previous = dot(residual, residual), size
        direction = residual + size / previous * direction
    return u.clamp(0, 1)


def grown(mask: Tensor, pixels: int) -> Tensor:
    """A Boolean mask, widened on every side."""
    side = 2 * pixels + 1
    across = functional.pad(mask, 4 * [pixels]).unfold(3, side, 1).any(4)
    return across.unfold(2, side, 1).any(4)


def _neighbours(x: Tensor) -> Tensor:
    """The sum of each pixel's four neighbours, with the border repeated."""
    p = functional.pad(x, (1, 1, 1, 1), mode="replicate")
    return p[..., :-2, 1:-1] + p[..., 2:, 1:-1] + p[..., 1:-1, :-2] + p[..., 1:-1, 2:]
