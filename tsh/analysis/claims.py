"""Each claim of the paper's abstract and section 4, against a run's results.

A claim is a quantity and a range that it must lie in. It holds if our whole 95% interval lies in that range, does
not hold if none of it does, and otherwise cannot be told.
"""

from collections.abc import Mapping, Sequence
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsh.analysis.classification import interval
from tsh.analysis.published import published_facts, published_table, published_table2
from tsh.tasks import TASKS

HOLDS, FAILS, UNTOLD = "holds", "does not hold", "cannot be told at this scale"
_DRAWS = 4000
_LEVEL = 3  # points: a change smaller than this is a plateau
_RANGES = ("localization", "comparison", "multi_hop")


class Claim(NamedTuple):
    text: str
    quantity: str
    published: float
    ours: pd.Series | None  # its value, then draws of it; None if this run cannot measure it
    least: float = -inf
    most: float = inf
    note: str = ""
    confounded: bool = False


def verdict(low: float, high: float, least: float, most: float) -> str:
    if least < low and high < most:
        return HOLDS
    return FAILS if high < least or most < low else UNTOLD


def claims_table(
    retrieval: pd.DataFrame, f1: Mapping[tuple[str, float], pd.Series], compression: Mapping[float, float]
) -> pd.DataFrame:
    """`f1` holds resampled macro-F1 of natural windows by (model, seconds); `compression`, Flamingo's by length."""
    rises, falls = _classification_claims(f1, compression), _retrieval_claims(retrieval)
    rows = []
    for claim in (*rises, *falls):
        value, low, high = (nan, nan, nan) if claim.ours is None else interval(claim.ours)
        told = UNTOLD if isnan(value) or claim.confounded else verdict(low, high, claim.least, claim.most)
        needs = " and ".join(f"{w} {b:.3g}" for w, b in (("above", claim.least), ("below", claim.most)) if abs(b) < inf)
        rows.append((claim.text, claim.quantity, needs, claim.published, value, low, high, told, claim.note))
    columns = ["claim", "quantity", "needs", "published", "ours", "ci_low", "ci_high", "verdict", "note"]
    halves = {rows[0][7], rows[len(rises)][7]}
    both = FAILS if FAILS in halves else HOLDS if halves == {HOLDS} else UNTOLD
    thesis = "Classification and retrieval diverge", "Flamingo's gain in one and loss in the other, to 15 min"
    return pd.DataFrame([*rows, (*thesis, "both hold", nan, nan, nan, nan, both, "")], columns=columns)


def _classification_claims(
    f1: Mapping[tuple[str, float], pd.Series], compression: Mapping[float, float]
) -> list[Claim]:
    theirs, ratio = (
        published_table(9).set_index(["model", "context_seconds"]).macro_f1,
        published_facts()["compression"],
    )

    def gain(text: str, quantity: str, one: tuple[str, float], other: tuple[str, float], **bound: float) -> Claim:
        ours = 100 * (f1[one] - f1[other]) if one in f1 and other in f1 else None
        note = "no natural windows, or not run" if ours is None else ""
        return Claim(text, quantity, theirs[one] - theirs[other], ours, **bound, note=note)  # type: ignore[arg-type]

    short, long = ("flamingo", 2.56), ("flamingo", 900)
    squeezed = gain(f"Compression of {ratio} times keeps it", "the same", long, short, least=-_LEVEL)
    if round(compression.get(900, 0)) < ratio:
        squeezed = squeezed._replace(
            ours=None, note=f"this run compresses at most {max(compression.values()):.0f} times"
        )
    return [
        gain("Flamingo classifies better with length", "macro-F1, 15 min less 2.56 s", long, short, least=0),
        squeezed,
        gain("It already does by 60 s", "macro-F1, 60 s less 2.56 s", ("flamingo", 60), short, least=0),
        gain("ITFormer gains up to 10 s", "macro-F1, 10 s less 2.56 s", ("itformer", 10), ("itformer", 2.56), least=0),
        gain("It then degrades", "macro-F1, 5 min less 10 s", ("itformer", 300), ("itformer", 10), most=0),
        gain(
            "It is worse than Flamingo", "macro-F1 at 10 s, less Flamingo's", ("itformer", 10), ("flamingo", 10), most=0
        ),
    ]


def _retrieval_claims(retrieval: pd.DataFrame) -> list[Claim]:
    facts, published = published_facts(), published_table2()
    oracle, lengths = facts["oracle"], sorted(set(published.context_seconds))
    short, cells = (
        lengths[:3],
        retrieval.query("status == 'ok' and preset == 'paper'").set_index(["model", "task", "context_seconds"]),
    )
    rng = np.random.default_rng(0)
    # Jeffreys' posterior, which keeps some doubt in a cell that is all right or all wrong.
    draws = {
        key: np.r_[share, rng.beta(share * n + 0.5, (1 - share) * n + 0.5, _DRAWS)]
        for key, share, n in zip(cells.index, cells.lenient, cells.n, strict=True)
    }
    for drawn in draws.values():
        drawn[1:] += drawn[0] - drawn[1:].mean()  # or its pull towards a half adds up over many cells
    stitched, learnt_from = cells.stitched, cells.n_train.dropna().groupby(["model", "context_seconds"]).max()

    def ours(model: str, seconds: Sequence[float], tasks: Sequence[str] = TASKS) -> pd.Series:
        """The mean over cells; NaN unless this run has them all."""
        missing = np.full(_DRAWS + 1, nan)
        return pd.Series(100 * np.mean([draws.get((model, t, s), missing) for t in tasks for s in seconds], axis=0))

    def theirs(model: str, seconds: Sequence[float], tasks: Sequence[str] = TASKS) -> float:
        return (
            100 * published.query("model == @model and context_seconds in @seconds and task in @tasks").accuracy.mean()
        )

    def change(text: str, quantity: str, one: tuple, other: tuple, least: float = -inf, most: float = inf) -> Claim:
        claim = Claim(
            text, quantity, theirs(*one) - theirs(*other), ours(*one) - ours(*other), least, most, seams(*one)
        )
        # A length with far fewer training samples may be worse for that reason alone.
        learnt = [learnt_from.get((model, seconds[0]), nan) for model, seconds, *_ in (one, other)]
        if max(learnt) > 2 * min(learnt):
            return claim._replace(note=f"trained on {learnt[0]:,.0f} and {learnt[1]:,.0f} a cell", confounded=True)
        return claim

    def seams(model: str, seconds: Sequence[float], tasks: Sequence[str] = TASKS) -> str:
        share = stitched.reindex(pd.MultiIndex.from_product([[model], tasks, seconds])).mean(skipna=False)
        return "not run" if isnan(share) else f"{share:.0%} stitched" if share else ""

    by_length, state = pd.concat([ours("oracle", [s]) for s in lengths], axis=1), ["state_query"]
    spread, guess = 100 * (oracle["highest"] - oracle["lowest"]), theirs("chance", short)
    # The widest gap between two lengths' means. Its ends are those seen, so that noise alone does not widen it.
    seen = by_length.iloc[0].to_numpy()
    gap = by_length[seen.argmax()] - by_length[seen.argmin()]
    return [
        change(
            "Flamingo retrieves worse with length",
            "mean, 15 min less 2.56 s",
            ("flamingo", [900]),
            ("flamingo", [2.56]),
            most=0,
        ),
        change("It is worse by 100 s", "mean, 100 s less 2.56 s", ("flamingo", [100]), ("flamingo", [2.56]), most=0),
        change(
            "It then stays level", "mean, 2 h less 15 min", ("flamingo", [7200]), ("flamingo", [900]), -_LEVEL, _LEVEL
        ),
        change(
            "State query falls", "15 min less 2.56 s", ("flamingo", [900], state), ("flamingo", [2.56], state), most=0
        ),
        Claim(
            "Time ranges stay hard",
            "Flamingo's mean of the three range tasks",
            theirs("flamingo", lengths, _RANGES),
            ours("flamingo", lengths, _RANGES),
            most=guess,
            note=seams("flamingo", lengths, _RANGES),
        ),
        change(
            "ITFormer is below a random guess",
            "mean to 100 s, less chance",
            ("itformer", short),
            ("chance", short),
            most=0,
        ),
        change(
            "Its accuracy is flat",
            "mean, 100 s less 2.56 s",
            ("itformer", [100]),
            ("itformer", [2.56]),
            -_LEVEL,
            _LEVEL,
        ),
        Claim(
            "The oracle does well",
            "its mean",
            100 * oracle["mean"],
            ours("oracle", lengths),
            100 * oracle["lowest"],
            note=seams("oracle", lengths),
        ),
        Claim(
            "It is stable across lengths",
            "best length less worst",
            spread,
            gap,
            most=spread,
            note=seams("oracle", lengths),
        ),
        Claim(
            "So the encoder is the bottleneck",
            "oracle's mean less Flamingo's",
            100 * oracle["mean"] - theirs("flamingo", lengths),
            ours("oracle", lengths) - ours("flamingo", lengths),
            least=0,
            note=seams("flamingo", lengths),
        ),
        Claim(
            "ITFormer runs out of memory at 15 min",
            f"needs the full model on a {facts['card_gb']} GB card",
            nan,
            None,
            note="see the measured cost",
        ),
    ]
