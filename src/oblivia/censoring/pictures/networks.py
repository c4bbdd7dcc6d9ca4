"""The network that finds marks, and the one that tells marked pictures from clean ones."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from oblivia.censoring.pictures.fill import rough_fill

Network = TypeVar("Network", bound=nn.Module)


def placed(network: Network, device: torch.device) -> Network:
    """On `device` with channels last, the order in which small convolutions run fastest."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def local_mean(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False)


def exposed(x: Tensor) -> Tensor:
    """The centred colours, and their amplified difference from the local mean, which shows faint marks."""
    u = 4 * x - 2
    return _packed([u, torch.tanh(5 * (u - local_mean(u)))])


def _flatness(x: Tensor) -> Tensor:
    """Whether a pixel has the very colour of the next, across and down. Ink often has; photos seldom."""
    p = functional.pad(x, (0, 1, 0, 1))
    steps = [(x - beside).abs().sum(1, keepdim=True) for beside in (p[..., :-1, 1:], p[..., 1:, :-1])]
    return 2 / (1 + 100 * torch.cat(steps, dim=1))


def _packed(channels: list[Tensor]) -> Tensor:
    return torch.cat(channels, dim=1).contiguous(memory_format=torch.channels_last)


def _block(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class MaskNet(nn.Module):
    """For each pixel, three logits: that it is marked, the mark's opacity there, and that a mark is near.

    A U-Net finds roughly where the marks are. From that follow estimates of the ground under them and of
    their colour, against which two more layers judge each pixel. So the exact edge of a mark is learned once,
    and not again for every pair of colours.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = _block(8, 16)
        self.middle = nn.Sequential(_block(16, 32, stride=2), _block(32, 32))
        self.coarse = nn.Sequential(
            _block(32, 48, stride=2), _block(48, 48), _block(48, 48, dilation=2), nn.Conv2d(48, 32, 1)
        )
        self.near = nn.Sequential(_block(32, 32), nn.Conv2d(32, 9, 1))
        self.edge = nn.Sequential(_block(24, 16), _block(16, 16), nn.Conv2d(16, 2, 1))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(_packed([exposed(x), _flatness(x)]))
        middle = self.middle(fine)
        context = _doubled(self.near(middle + _doubled(self.coarse(middle), middle)), x)
        near = context[:, :1] - 2  # Most pixels are clean.
        with torch.no_grad():
            clues = _clues(x, near.sigmoid())
        return torch.cat([self.edge(_packed([fine[:, :8], context[:, 1:], clues])) + near, near], dim=1)


def _doubled(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2)[..., : like.shape[2], : like.shape[3]]


def _clues(x: Tensor, near: Tensor) -> Tensor:
    """Eight channels that compare each pixel with the ground, and with the colour of the mark around it."""
    ground = rough_fill(x, (2 * near).clamp(max=1))
    offset = x - ground
    weight = near * offset.square().sum(1, keepdim=True) ** 3
    sums = functional.avg_pool2d(torch.cat([weight * x, weight], dim=1), 2, ceil_mode=True)
    sums = _doubled(functional.avg_pool2d(sums, 5, stride=1, padding=2), x)
    ink = (sums[:, :3] + 1e-14 * x) / (sums[:, 3:] + 1e-14) - ground
    contrast = ink.square().sum(1, keepdim=True) + 1e-3
    opacity = (offset * ink).sum(1, keepdim=True) / contrast
    distances = [_length(v) for v in (offset, offset - ink, offset - opacity * ink)]
    scaled = [(distance / contrast.sqrt()).clamp(max=2) for distance in distances[1:]]
    steep = [torch.tanh(10 * distance) for distance in distances]
    return torch.cat([2 * opacity.clamp(-1, 2), contrast.sqrt(), 2 * distances[0], *scaled, *steep], dim=1)


def _length(colour: Tensor) -> Tensor:
    return colour.square().sum(1, keepdim=True).sqrt()


class Critic(nn.Module):
    """A map, at half the picture's size, of the logit that there is a mark."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(6, 16, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(16, 24, 3, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(24, 1, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.layers(exposed(x))
        return logits


def pooled(logits: Tensor) -> Tensor:
    """One logit a picture, as the log of the mean of exp: a mark anywhere makes the picture marked."""
    return logits.flatten(1).logsumexp(1) - math.log(logits[0].numel())


def separation_loss(logits: Tensor) -> Tensor:
    """The log-loss of a critic's maps for a batch whose first half is marked and second half clean."""
    marked, clean = pooled(logits).chunk(2)
    return functional.softplus(-marked).mean() + functional.softplus(clean).mean()
