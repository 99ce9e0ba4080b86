"""The axes of difficulty (appendix B.2). Each task states its own defaults, which are Table 10."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from tsh._errors import InputError, check_name, check_whole

POSITIONS = ("random", "beginning", "middle", "end")
MOST_NEEDLES = 20
_SCALE = 10  # with needles in seconds, gaps, margins and leads are shares of this many of the longest needle


@dataclass(frozen=True)
class Difficulty:
    """Shares are of the context; pairs are (least, most)."""

    duration: tuple[float, float]  # of a needle, as a share
    distractors: tuple[int, int] = (0, 0)  # needles that the question does not name
    position: str = "random"
    gap: float = 0.02  # least share between needles
    margin: float = 0.02  # least share between a needle and an end of the window
    gap_cap: int = 100  # samples: neither of those two need be longer
    # Settings of single tasks; None in the others.
    bouts: tuple[int, int] | None = None
    lead: float | None = None
    states: tuple[int, int] | None = None
    state_share: float | None = None
    adjacency: int | None = None
    hops: tuple[int, ...] | None = None
    opposite: tuple[int, int] | None = None
    beyond: tuple[int, int] | None = None
    needles: tuple[int, int] | None = None  # in all, whatever the answer; distractors make up the number
    duration_seconds: tuple[float, float] | None = None  # in place of `duration`, in any task
    absent: float | None = None  # the share of samples that ask about an activity that is not there

    @classmethod
    def stored(cls, axes: Mapping[str, Any]) -> "Difficulty":
        for name in axes:
            check_name("difficulty setting", name, [field.name for field in fields(cls)])
        return cls(**{name: _checked(name, value) for name, value in axes.items()})

    @property
    def axes(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def changed(self, changes: Mapping[str, Any]) -> "Difficulty":
        changed = replace(self, **{name: _checked(name, value) for name, value in changes.items()})
        if "duration" in changes and changed.duration_seconds:
            raise InputError("Give a task duration, which is a share of the context, or duration_seconds; not both.")
        return changed

    def at(self, context_seconds: float) -> "Difficulty":
        """For one length, with all in shares of it. Needles in seconds then get the same gaps at every length."""
        if not self.duration_seconds:
            return self
        least, most = self.duration_seconds
        scale = _SCALE * most / context_seconds
        return replace(
            self,
            duration=(least / context_seconds, most / context_seconds),
            gap=self.gap * scale,
            margin=self.margin * scale,
            lead=self.lead and self.lead * scale,
        )


def _checked(name: str, value: Any) -> Any:
    if name == "position":
        check_name("position", value, POSITIONS)
        return value
    if name in ("gap_cap", "adjacency"):
        return check_whole(name, value, 0, 10**9)
    if name in ("gap", "margin", "lead", "state_share"):
        return _share(name, value)
    if name == "absent":
        return _share(name, value, "samples") or None  # so that 0 gives the samples, and the ids, of the default
    values = list(value) if isinstance(value, list | tuple) else [value, value]
    if name == "hops" and values:
        return tuple(check_whole("Each of hops", k, 1, 10) for k in values)
    if name == "duration":
        pair = [_share(name, share) for share in values]
    elif name == "duration_seconds":
        pair = [_seconds(seconds) for seconds in values]
    else:
        least = {"states": 2, "bouts": 1}.get(name, 0)
        pair = [check_whole(f"Each of {name}", count, least, MOST_NEEDLES) for count in values]
    if len(pair) != 2 or pair[0] > pair[1]:
        raise InputError(f"{name} must be one number or [least, most], not {value!r}.")
    return tuple(pair)


def _seconds(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 86_400:
        raise InputError(f"duration_seconds must be seconds above 0 and below a day, like [3, 10]; {value!r} is not.")
    return float(value)


def _share(name: str, value: Any, of: str = "context") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{name} is a share of the {of} below 1, such as 0.02 for 2%; {value!r} is not one.")
    return float(value)
