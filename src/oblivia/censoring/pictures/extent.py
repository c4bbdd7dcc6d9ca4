"""From the network's chances to the pixels that are replaced.

A tight mask leaves a letter's faint edge, which shows as a ghost on smooth ground. A wide one blurs rough
ground, where that edge could not be seen anyway. So the ground decides how wide the mask is.
"""

from torch import Tensor
from torch.nn import functional

from oblivia.censoring.pictures.fill import grown, smooth_fill
from oblivia.censoring.pictures.networks import local_mean

SURE, BESIDE = 0.8, 8
"""Only pixels this near to a sure one are replaced, which spares lone specks in clean pictures."""
CORE, RIM = 0.5, 0.25
SMOOTH = 1.5 / 255
STANDS_OUT = 12
"""On ground rougher than `SMOOTH`, a rim pixel goes if it differs by this many times the roughness."""


def marked_pixels(x: Tensor, logits: Tensor) -> Tensor:
    chance = logits[:, :1].sigmoid()
    chance = chance * grown(chance > SURE, BESIDE)
    wide = grown(chance > RIM, 1)
    if not wide.any():
        return wide
    ground = smooth_fill(x, wide)
    outside = (~grown(wide, 1)).float()
    grain = (ground - local_mean(ground)).abs().amax(1, keepdim=True)
    roughness = (_around(grain * outside) + 1e-5) / (_around(outside) + 1e-3)
    difference = (x - ground).abs().amax(1, keepdim=True)
    return (chance > CORE) | wide & ((roughness < SMOOTH) | (difference > STANDS_OUT * roughness))


def _around(x: Tensor) -> Tensor:
    across = functional.avg_pool2d(functional.pad(x, (6, 6, 6, 6)), (1, 13), stride=1)
    return functional.avg_pool2d(across, (13, 1), stride=1)
