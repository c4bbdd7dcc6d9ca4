"""The maximal coupling of two Gaussians, and what follows from it.

A node stores y = c + z with z ~ N(0, σ²I). An erasure moves its clean sum to c − Δ, so the same y now has the
noise z + Δ. Keep y with probability min(1, density of z + Δ / density of z); otherwise mirror z in the plane
normal to Δ. Kept and mirrored values together are exactly N(c − Δ, σ²I), and no other rule keeps y more
often.
"""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from oblivia.agents.space import Floats


def accepts(noise: Floats, change: Floats, sigma: float, uniform: float) -> bool:
    """ln u ≤ −(2·z·Δ + |Δ|²) / 2σ²"""
    return math.log(uniform) <= -float(2 * np.vdot(noise, change) + np.vdot(change, change)) / (2 * sigma**2)


def reflect(noise: Floats, change: Floats) -> Floats:
    """z − 2·(z·Δ)·Δ / |Δ|²"""
    return noise - float(2 * np.vdot(noise, change) / np.vdot(change, change)) * change


def distance(shift: float, sigma: float) -> float:
    """The total-variation distance of two Gaussians whose means lie `shift` apart: 2Φ(shift / 2σ) − 1."""
    return math.erf(shift / (2 * math.sqrt(2) * sigma))


def noise_scale(shift: float, rho: float) -> float:
    """The σ at which that distance is ρ."""
    return shift / (-2 * NormalDist().inv_cdf((1 - rho) / 2))


def rejection_probability(shifts: Iterable[float], sigma: float) -> float:
    """The chance that at least one node is mirrored, given the |Δ| of each."""
    return 1 - math.prod(1 - distance(shift, sigma) for shift in shifts)
