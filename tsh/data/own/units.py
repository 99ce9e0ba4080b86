"""Brings acceleration to g, and checks its unit against the size of gravity."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pandas as pd

from tsh._errors import InputError
from tsh.data.sensor import GRAVITY

UNITS = {"g": 1.0, "m/s^2": GRAVITY, "mg": 1000.0}  # the size of gravity in each
SPELT_UNITS = {
    **UNITS,
    **dict.fromkeys(["m/s2", "m/s²", "m/s/s", "ms2", "ms^-2", "ms-2", "mps2"], UNITS["m/s^2"]),
    **dict.fromkeys(["milli-g", "millig"], UNITS["mg"]),
}


def size_of_gravity(units: str | float) -> float:
    """`units` is a name, or the size of one count in g. A settings file gives 1/2048 as text."""
    with suppress(ValueError, ArithmeticError):
        if (size := SPELT_UNITS.get(str(units).lower()) or float(1 / Fraction(str(units)))) > 0:
            return size
    raise InputError(f"Unknown units {units!r}. Use one of: {', '.join(UNITS)}; or one count's size in g, as 1/2048.")


def checked_size(xyz: np.ndarray, people: pd.Series, given: float | None, named: float | None, place: object) -> float:
    """Gravity's size in these rows: as `given` by the option or `named` by the header, if the values bear that out."""
    magnitudes = pd.Series(np.linalg.norm(xyz, axis=1))
    size = given or named or 1.0
    if named and not given and magnitudes.quantile(0.25) > 0.7 and 0.9 < magnitudes.median() < 1.3:
        size = 1.0  # some exports name m/s^2 and hold g
    most = 6 if given or named else 3  # in g: a stated unit is believed of vigorous movement too
    for person, typical in magnitudes.groupby(people).median().items():
        if not 0.4 < typical / size < most:
            fitting = [f'Pass units="{name}". ' for name, gravity in UNITS.items() if 0.8 < typical / gravity < 1.5]
            raise InputError(
                f"{place}, participant {person}: the typical acceleration is {typical:.4g}, where gravity would be "
                f"{size:.4g}. {''.join(fitting) or 'Pass units, to name the unit. '}For a sensor's counts, "
                "units is the size of one in g, such as 1/256. If gravity was removed, pass gravity=False."
            )
    return size
