"""Judges a claim of the paper against a run's results.

A claim is a quantity and a range that it must lie in. It holds if our whole 95% interval lies in that range, does
not hold if none of it does, and otherwise cannot be told.
"""

from collections.abc import Iterable
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsh.analysis.stats import interval

HOLDS, FAILS, UNTOLD = "holds", "does not hold", "cannot be told at this scale"
_DRAWS = 4000
LEVEL = 3  # points: a change smaller than this is a plateau


class Claim(NamedTuple):
    text: str
    quantity: str
    published: float
    ours: pd.Series | None  # its value, then draws of it; None if this run cannot measure it
    least: float = -inf
    most: float = inf
    note: str = ""
    confounded: bool = False
    doubt: str = ""  # why it would prove nothing if the claim held, such as a model that is at chance


def verdict(low: float, high: float, least: float, most: float) -> str:
    if least < low and high < most:
        return HOLDS
    return FAILS if high < least or most < low else UNTOLD


def judge(claims: Iterable[Claim]) -> pd.DataFrame:
    rows = []
    for claim in claims:
        value, low, high = (nan, nan, nan) if claim.ours is None else interval(claim.ours)
        told = UNTOLD if isnan(value) or claim.confounded else verdict(low, high, claim.least, claim.most)
        unearned = told == HOLDS and claim.doubt
        told, note = (UNTOLD, claim.doubt) if unearned else (told, claim.note)
        needs = " and ".join(f"{w} {b:.3g}" for w, b in (("above", claim.least), ("below", claim.most)) if abs(b) < inf)
        rows.append((claim.text, claim.quantity, needs, claim.published, value, low, high, told, note))
    columns = ["claim", "quantity", "needs", "published", "ours", "ci_low", "ci_high", "verdict", "note"]
    return pd.DataFrame(rows, columns=columns)


def all_of(*verdicts: str) -> str:
    return FAILS if FAILS in verdicts else HOLDS if {*verdicts} == {HOLDS} else UNTOLD


def cell_draws(cells: pd.DataFrame) -> pd.DataFrame:
    """A column for each (model, task, seconds): its lenient accuracy in percent, and then draws of it."""
    rng, draws = np.random.default_rng(0), {}
    for cell in cells.itertuples():
        # Jeffreys' posterior, which keeps some doubt in a cell that is all right or all wrong.
        drawn = rng.beta(cell.lenient * cell.n + 0.5, (1 - cell.lenient) * cell.n + 0.5, _DRAWS)
        drawn += cell.lenient - drawn.mean()  # or its pull towards a half adds up over many cells
        draws[cell.model, cell.task, cell.context_seconds] = 100 * np.r_[cell.lenient, drawn]
    return pd.DataFrame(draws, index=range(_DRAWS + 1))
