"""The usual baselines of activity recognition, through the same model interface."""

import numpy as np
import pandas as pd

from tsh._process import in_own_process
from tsh.benchmark.evaluate import Model, collect
from tsh.benchmark.store import Benchmark

_BANDS_HZ = (0.3, 1, 1.5, 2, 2.5, 3.5, 5, 8, 12)


def baseline_outputs(name: str, windows: Benchmark) -> pd.DataFrame:
    """Those of `majority` or `xgboost`, on the test windows."""
    return _outputs(name, windows) if name == "majority" else in_own_process(_outputs, name, windows)


def _outputs(name: str, windows: Benchmark) -> pd.DataFrame:
    model = {"majority": majority, "xgboost": feature_trees}[name](windows)
    return collect(model, windows, windows.rows_of("test"), 64, record=False)


def majority(windows: Benchmark) -> Model:
    commonest = windows.table.query("split == 'train'").answer.mode()[0]
    return lambda problems: [f"Answer: {commonest}"] * len(problems)


def feature_trees(windows: Benchmark) -> Model:
    """XGBoost on window features, stopped early on the validation windows."""
    from xgboost import XGBClassifier

    train = windows.table.query("split == 'train'")
    classes = sorted(set(train.answer))
    if len(classes) < 2:
        return majority(windows)
    # A small validation split may hold no class that training has, and then cannot stop anything.
    val = windows.table[(windows.table.split == "val") & windows.table.answer.isin(classes)]
    known, *held_out = (
        (
            np.stack([features(w.signal, w.rate) for w in map(windows.__getitem__, rows.id)]),
            rows.answer.map(classes.index),
        )
        for rows in (train, val)
        if len(rows)
    )
    patience = 10 if held_out else None
    trees = XGBClassifier(n_estimators=200, early_stopping_rounds=patience, random_state=windows.settings["seed"])
    trees.fit(*known, eval_set=held_out, verbose=False)
    return lambda problems: [
        f"Answer: {classes[code]}" for code in trees.predict(np.stack([features(p.signal, p.rate) for p in problems]))
    ]


def features(signal: np.ndarray, rate: float) -> np.ndarray:
    """Of each axis and of the magnitude: level, spread, quantiles, jerk, spectrum, and their correlations."""
    channels = np.column_stack([signal, np.linalg.norm(signal, axis=1)]).T
    centred = channels - channels.mean(axis=1, keepdims=True)
    spread, power = centred.std(axis=1), np.abs(np.fft.rfft(centred)) ** 2
    hertz = np.fft.rfftfreq(len(signal), 1 / rate)
    bands = np.equal.outer(np.searchsorted(_BANDS_HZ, hertz), np.arange(len(_BANDS_HZ) + 1))
    parts = (
        channels.mean(axis=1),
        spread,
        np.quantile(channels, [0, 0.1, 0.5, 0.9, 1], axis=1),
        np.abs(np.diff(channels)).sum(axis=1) / len(signal),
        hertz[power.argmax(axis=1)],
        power @ bands / (power.sum(axis=1, keepdims=True) + 1e-12),
        (centred @ centred.T / len(signal) / (np.outer(spread, spread) + 1e-12))[np.triu_indices(len(channels), 1)],
    )
    return np.concatenate([part.ravel() for part in parts])
