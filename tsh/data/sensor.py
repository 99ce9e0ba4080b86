"""What a signal measures. Prompts, wordings and plots follow it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsh._errors import InputError

GRAVITY = 9.80665  # m/s^2
MOST_CHANNELS = 256
_LONGEST_NAME = 100
_TYPICAL_G = 0.35  # the spread of wrist acceleration, for which the models' features were sized


class Sensor(NamedTuple):
    name: str
    channels: tuple[str, ...]
    units: str

    @classmethod
    def checked(cls, name: Any, channels: Any, units: Any) -> "Sensor":
        names = [channels] if isinstance(channels, str) or not np.iterable(channels) else list(channels)
        texts = [" ".join(str(text).split()) for text in (name or "sensor", units or "", *names)]
        if not 0 < len(names) <= MOST_CHANNELS or len({*map(str.casefold, texts[2:])} - {""}) < len(names):
            raise InputError(f"channels must be 1 to {MOST_CHANNELS} different names, like ['MLII']; not {channels!r}.")
        if max(map(len, texts)) > _LONGEST_NAME:
            raise InputError(f"A sensor, unit or channel has a name of more than {_LONGEST_NAME} characters.")
        return cls(texts[0], tuple(texts[2:]), texts[1])

    @classmethod
    def stored(cls, parts: Sequence[Any] | None) -> "Sensor":
        """Files name no sensor if it is the wrist's."""
        return cls(parts[0], tuple(parts[1]), parts[2]) if parts else WRIST

    @property
    def described(self) -> str:
        return ", ".join(self.channels) + (f" in {self.units}" if self.units else "")


WRIST = Sensor("wrist accelerometer", ("x", "y", "z"), "g")


class Measured:
    """A cohort or a problem."""

    _sensor: Sensor

    @property
    def sensor(self) -> str:
        return self._sensor.name

    @property
    def channels(self) -> tuple[str, ...]:
        return self._sensor.channels

    @property
    def units(self) -> str:
        return self._sensor.units


def learn_scaling(rows: np.ndarray) -> list[list[float]]:
    """For each channel, the centre and the factor that bring these rows to the size of acceleration in g."""
    low, centre, high = np.quantile(rows, [0.01, 0.5, 0.99], axis=0)
    spread = rows.clip(low, high).std(axis=0, dtype=float)
    spread = np.where(spread > 0, spread, rows.std(axis=0, dtype=float))
    return [centre.tolist(), (_TYPICAL_G / np.where(spread > 0, spread, 1)).tolist()]


def scaled(signal: np.ndarray, scaling: Sequence[Sequence[float]] | None) -> np.ndarray:
    if not scaling:
        return signal
    centre, factor = np.array(scaling, np.float32)
    return (signal - centre) * factor
