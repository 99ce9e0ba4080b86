"""A split of a benchmark for torch's DataLoader, which asks only for a length and indexing. It imports no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsh.benchmark.store import Benchmark

_FIELDS = ("id", "task", "context_seconds", "question", "answer", "rationale")


@dataclass(frozen=True)
class Dataset:
    _bench: "Benchmark"
    _ids: list[str]

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self._bench[self._ids[index]]
        problem = sample.problem
        return {name: getattr(sample, name) for name in _FIELDS} | {"signal": problem.signal, "prompt": problem.prompt}
