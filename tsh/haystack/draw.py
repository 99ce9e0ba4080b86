"""The random choices that tasks build a sample from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random

from tsh.haystack.difficulty import Difficulty
from tsh.haystack.pool import Background, Pool, Redraw, samples_in, share_out
from tsh.haystack.seamless import fitting_crop
from tsh.haystack.timeline import Segment, Span


@dataclass(slots=True)
class Draw:
    rng: Random
    pool: Pool
    n: int
    difficulty: Difficulty
    aside: Sequence[str] = ()  # what `asked` keeps out of the window

    def background(self, *without: str) -> Background:
        return self.pool.any(self.rng, self.n, (*without, *self.aside))

    def activities(self, count: int, among: Sequence[str] | None = None) -> list[str]:
        """`count` different activities that can be needles."""
        among = self._needle_activities(among)
        if len(among) < count:
            raise Redraw("the split has too few activities")
        return self.rng.sample(among, count)

    def asked(self, count: int, among: Sequence[str] | None = None) -> list[str]:
        """As `activities`. With `absent`, every sample sets one more aside, so nothing tells which ask about that."""
        drawn = self.activities(count + bool(self.difficulty.absent), among)
        self.aside = drawn[count:]
        return drawn[:count]

    def regime(self) -> list[str]:
        """The activities of a random regime; all of them if the cohort has no regimes."""
        regimes = list(self.pool.cohort.regimes.values()) or [self.pool.cohort.activities]
        members = self.rng.choice(regimes)
        return [activity for activity in self.pool.activities if activity in members]

    def distractors(self, without: Collection[str], among: Sequence[str] | None = None, beside: int = 0) -> list[str]:
        """To go `beside` so many other needles."""
        count = self.rng.randint(*self.difficulty.distractors)
        if self.difficulty.needles:
            count = self.rng.randint(*self.difficulty.needles) - beside
        if count <= 0:
            return []
        allowed = [name for name in self._needle_activities(among) if name not in without and name not in self.aside]
        if not allowed:
            raise Redraw("the background leaves no activity for distractors")
        return self.rng.choices(allowed, k=count)

    def mingle(self, ordered: Sequence[str], others: Sequence[str]) -> list[str]:
        """`ordered`, in its order, with the others put in at random."""
        mingled = list(ordered)
        for other in others:
            mingled.insert(self.rng.randint(0, len(mingled)), other)
        return mingled

    def length_range(self) -> range:
        least, most = self.difficulty.duration
        lengths = range(max(1, samples_in(least, self.n)), int(most * self.n + 1e-9) + 1)
        if not lengths:
            raise Redraw(f"no whole number of samples is {least:.1%} to {most:.1%} of {self.n}")
        return lengths

    def lengths(self, count: int) -> list[int]:
        self._check_room(count)
        return self.rng.choices(self.length_range(), k=count)

    def needles(
        self, activities: Sequence[str], lengths: Sequence[int] | None = None, within: Span | None = None
    ) -> list[Segment]:
        """Needles in the given order, spread uniformly over the room that margins and gaps leave."""
        lengths = lengths or self.lengths(len(activities))
        self._check_room(len(lengths))
        gap, margin = self._spacing(self.difficulty.gap), self._spacing(self.difficulty.margin)
        needed = sum(lengths) + gap * (len(lengths) - 1)
        start, stop = within or (0, self.n)
        zone = self._zone(needed + 2 * margin)
        start, stop = max(start + margin, zone[0]), min(stop - margin, zone[1])
        if stop - start < needed:
            raise Redraw(f"{len(lengths)} needles and their gaps do not fit in {self.n} samples")
        slack = share_out(self.rng, stop - start - needed, len(lengths) + 1)
        needles = []
        for activity, length, extra in zip(activities, lengths, slack, strict=False):
            needles.append(Segment(activity, start + extra, start + extra + length, True))
            start += extra + length + gap
        return needles

    def crop(self, needle: Segment, background: Sequence[Span], method: str) -> list[Span]:
        """The rows that will fill a needle's place."""
        if method == "seamless":
            return fitting_crop(self.rng, self.pool, str(needle.activity), (needle.start, needle.stop), background)
        return self.pool.crop(self.rng, str(needle.activity), needle.stop - needle.start)

    def _needle_activities(self, among: Sequence[str] | None) -> list[str]:
        among = self.pool.activities if among is None else among
        return [name for name in among if name != self.pool.cohort.background]

    def _check_room(self, count: int) -> None:
        """In a window that only the shortest needles fit, drawing again would shorten them in silence."""
        if self.difficulty.duration_seconds:
            (least, most), gap = self.difficulty.duration, self._spacing(self.difficulty.gap) / self.n
            if most + (count - 1) * (least + most) / 2 + (count + 1) * gap > 1:
                shortest, longest = self.difficulty.duration_seconds
                raise Redraw(f"the window is too short for {count} needle(s) of {shortest:g} to {longest:g} s")

    def _spacing(self, share: float) -> int:
        # Never zero, or two needles of one activity would be one bout.
        return max(1, min(int(share * self.n + 1e-9), self.difficulty.gap_cap))

    def _zone(self, needed: int) -> Span:
        """The third of the window that `position` names, widened if the needles would crowd it."""
        if self.difficulty.position == "random":
            return 0, self.n
        width = min(self.n, max(self.n // 3, needed + self.n // 20))
        start = (self.n - width) * ("beginning", "middle", "end").index(self.difficulty.position) // 2
        return start, start + width
