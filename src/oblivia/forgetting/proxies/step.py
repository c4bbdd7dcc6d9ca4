"""How far to follow a shift, and what that promises.

The target is p_η = softmax(log p + η·Δ), where p is the network. With P_r the posterior of an ideal retrain,
h(η) = mean logsumexp(log p + η·Δ) and A = E_{P_r}[Δ_y],

    KL(P_r‖p_η) − KL(P_r‖p) = h(η) − η·A.

h is convex and h(0) = 0. So if h′(0) < 0 and A ≥ 0, the shift is admissible: every η up to the root η_max of
h lowers the KL to a retrain by at least η·A. The identity and the bound are our derivation, not the paper's
text.

It is no certificate. A can only be estimated, on other rows than h, and the bound covers the target, not a
network that was distilled from it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import log_softmax, logsumexp

from oblivia.core.records import Record
from oblivia.forgetting.proxies.gaussians import Floats, Labels

SMALLEST_STEP = 1e-4
ROUNDING = 1e-9
LOWEST_GAIN = -0.1


class Step(Record, frozen=True, kw_only=True):
    """The step size of a proxy, and the evidence for it."""

    eta: float
    """η_max, or 0 if the shift must not be followed."""
    slope: float
    """h′(0). Below 0, the network is closer to the proxy that holds the forget rows."""
    gain: float
    """Â, the mean shift of the retain rows' true labels, which estimates A."""
    kl_change: float
    """−η·Â: the bound on KL(P_r‖p_η) − KL(P_r‖p) in nats, if Â were A."""

    @property
    def refusal(self) -> str | None:
        """Why η is 0, if it is."""
        if self.eta > 0:
            return None
        if self.gain < LOWEST_GAIN:
            return f"the proxy fits the retain rows worse without the forget rows (Â = {self.gain:.2f})"
        return "no step along the shift is admissible (η = 0)"

    @property
    def summary(self) -> str:
        if self.refusal:
            return f"The proxy's shift was not used: {self.refusal}."
        return (
            f"The proxy's step size was η = {self.eta:.3g}. Its bound on the change in the target's KL to a "
            f"retrain is {self.kl_change:+.2g} nats, which is an estimate and no certificate."
        )


def log_normaliser(eta: float, log_p: Floats, shift: Floats, weights: Floats | None = None) -> float:
    """h(η)."""
    return float(np.average(logsumexp(log_p + eta * shift, axis=1), weights=weights))


def largest_step(log_p: Floats, shift: Floats, weights: Floats | None = None) -> float:
    """η_max: the root of h in (0, 1], or 0 if h never falls."""
    if log_normaliser(SMALLEST_STEP, log_p, shift, weights) >= -ROUNDING * SMALLEST_STEP:
        return 0.0
    if log_normaliser(1.0, log_p, shift, weights) < ROUNDING:
        return 1.0
    return float(brentq(log_normaliser, SMALLEST_STEP, 1.0, (log_p, shift, weights), xtol=SMALLEST_STEP))


def choose_step(
    *,
    retain_logits: Floats,
    retain_shift: Floats,
    retain_labels: Labels,
    forget_logits: Floats,
    forget_shift: Floats,
    forget_share: float,
) -> Step:
    """Test a shift on samples of both sets. `forget_share` is the forget rows' share of the training rows."""
    log_p = log_softmax(np.concatenate([retain_logits, forget_logits]), axis=1)
    shift = np.concatenate([retain_shift, forget_shift])
    sizes = np.array([len(retain_shift), len(forget_shift)])
    weights = np.repeat(np.array([1 - forget_share, forget_share]) / sizes, sizes)
    gain = float(retain_shift[np.arange(len(retain_labels)), retain_labels].mean())
    eta = largest_step(log_p, shift, weights) if gain >= LOWEST_GAIN else 0.0
    slope = float(weights @ (np.exp(log_p) * shift).sum(1))
    return Step(eta=eta, slope=slope, gain=gain, kl_change=-eta * gain)


def shifted(logits: Floats, shift: Floats, eta: float, emptied: NDArray[np.bool_]) -> Floats:
    """log p_η. An emptied class is removed whatever η is: a small step would leave it standing."""
    target: Floats = log_softmax(np.where(emptied, -np.inf, logits + eta * shift), axis=1)
    return target


def stein_queries(kl: float, *, false_alarms: float = 0.05, misses: float = 0.05) -> float:
    """The fewest sampled labels, on independent inputs, that can tell a model from a retrain `kl` nats away.

    n ≥ [α·ln(α/(1−β)) + (1−α)·ln((1−α)/β)] / KL, by the data-processing inequality. It says nothing about an
    observer who sees probabilities.
    """
    alpha, beta = false_alarms, misses
    needed = alpha * np.log(alpha / (1 - beta)) + (1 - alpha) * np.log((1 - alpha) / beta)
    return float(needed / kl) if kl > 0 else float("inf")
