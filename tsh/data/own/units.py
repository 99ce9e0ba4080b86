"""Brings acceleration to g, and checks that it holds gravity of that size."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from tsh._errors import InputError
from tsh.data.sensor import GRAVITY

UNITS = {"g": 1.0, "m/s^2": GRAVITY, "mg": 1000.0}  # the size of gravity in each
SPELT_UNITS = {
    **UNITS,
    **dict.fromkeys(["m/s2", "m/s²", "m/s/s", "ms2", "ms^-2", "ms-2", "mps2"], UNITS["m/s^2"]),
    **dict.fromkeys(["milli-g", "millig"], UNITS["mg"]),
}
NO_GRAVITY = 'pass gravity=False and the unit, as units="m/s^2" or units="g"'


def size_of_gravity(units: str | float) -> float:
    """`units` is a name, or the size of one count in g. A settings file gives 1/2048 as text."""
    with suppress(ValueError, ArithmeticError):
        if (size := SPELT_UNITS.get(str(units).lower()) or float(1 / Fraction(str(units)))) > 0:
            return size
    raise InputError(f"Unknown units {units!r}. Use one of: {', '.join(UNITS)}; or one count's size in g, as 1/2048.")


def checked_size(xyz: np.ndarray, clock: np.ndarray, given: float | None, named: float | None, place: str) -> float:
    """Gravity's size in one person's rows: as `given` by the option or `named` by the header, if they bear that out."""
    low, typical = np.quantile(np.linalg.norm(xyz[:: 1 + len(xyz) // 5000], axis=1), [0.25, 0.5])
    size = given or named or 1.0
    if named and not given and low > 0.7 and 0.9 < typical < 1.3:
        size = 1.0  # some exports name m/s^2 and hold g
    # Over 4 s and 100 rows, movement cancels out and gravity stays.
    rows = int(np.clip(len(xyz) * 4e6 / (np.ptp(clock) + 1), 100, len(xyz)))
    steady = np.median(np.linalg.norm(xyz[: len(xyz) // rows * rows].reshape(-1, rows, 3).mean(axis=1), axis=1))
    least = 0.4 if given or len(xyz) < 50 else 0.7  # the Earth's magnetic field is about 0.5 gauss
    most = 6 if given or named else 3  # in g: a stated unit is believed of vigorous movement too
    feels_gravity = len(xyz) < 20 or max(0.4 * size, typical / most / 1.5) < steady < most * size / 1.5
    if least < typical / size < most and feels_gravity:
        return size
    fitting = [f'Pass units="{name}". ' for name, gravity in UNITS.items() if 0.8 < steady / gravity < 1.5]
    counts = "For a sensor's counts, units is the size of one in g, such as 1/256."
    remedy = f"Gravity would be {size:.4g}. {''.join(fitting) or 'Pass units, to name the unit. '}{counts}"
    raise InputError(
        f"{place}: the typical acceleration is {typical:.4g}. "
        f"{remedy if steady > typical / 4 else 'Every axis has a mean near 0.'} If gravity was removed, {NO_GRAVITY}. "
        'If this is another sensor, keep the others by a part of their paths, as in files="wrist".'
    )
