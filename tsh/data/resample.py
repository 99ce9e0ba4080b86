"""A change of sampling rate that filters out what the new rate cannot hold."""

from fractions import Fraction
from functools import lru_cache

import numpy as np


def resample(signal: np.ndarray, rate: float, new_rate: float) -> np.ndarray:
    from scipy.signal import resample_poly

    up, down = Fraction(new_rate / rate).limit_denominator(1000).as_integer_ratio()
    if up == down:
        return signal
    # Gravity is no zero: padding with zeros would bend both ends.
    return resample_poly(signal, up, down, window=_low_pass(max(up, down)), padtype="edge").astype(np.float32)


@lru_cache
def _low_pass(factor: int) -> np.ndarray:
    """scipy's own default, which it would design again for every window."""
    from scipy.signal import firwin

    return firwin(20 * factor + 1, 1 / factor, window=("kaiser", 5.0))
