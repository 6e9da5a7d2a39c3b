"""Intervals of 95% for rates, and the WHO's standard population."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest.core.extras import missing_extra

Numbers = NDArray[np.float64]

# Per cent, for each five years of age (Ahmad and others, 2001). The last sums those from 80 on.
WHO_STANDARD = (
    *(8.86, 8.69, 8.60, 8.47, 8.22, 7.93, 7.61, 7.15, 6.59, 6.04, 5.37, 4.55, 3.72, 2.96, 2.21),
    *(1.52, 0.91 + 0.44 + 0.15 + 0.04 + 0.005),
)
_TAIL = 0.025


def gamma_quantile() -> Any:
    """A function of the shape and the probability, for a scale of 1."""
    try:
        from scipy.special import gammaincinv
    except ImportError as error:
        raise missing_extra("A rate", "analysis") from error
    return gammaincinv


def poisson(events: Numbers) -> tuple[Numbers, Numbers]:
    """Garwood's exact limits for a count."""
    quantile = gamma_quantile()
    return np.where(events == 0, 0, quantile(events, _TAIL)), quantile(events + 1, 1 - _TAIL)


def gamma(rate: Numbers, variance: Numbers, largest_weight: Numbers) -> tuple[Numbers, Numbers]:
    """Fay and Feuer's limits (1997) for a weighted sum of counts."""
    quantile = gamma_quantile()

    def limit(mean: Numbers, spread: Numbers, probability: float) -> Any:
        with np.errstate(invalid="ignore"):
            return np.where(mean == 0, 0, quantile(mean**2 / spread, probability) * spread / mean)

    high = limit(rate + largest_weight, variance + largest_weight**2, 1 - _TAIL)
    return limit(rate, variance, _TAIL), high
