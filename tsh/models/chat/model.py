"""A chat model as a model for `evaluate`. Inspect is imported only when one is asked."""

import asyncio
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from tsh._errors import InputError
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.models.chat.connection import DEFAULTS, check_installed, connect, finish, first_cause
from tsh.models.chat.views import View


@dataclass(frozen=True)
class ChatModel:
    name: str
    view: View
    options: dict[str, Any]
    _records: dict[str, dict] = field(default_factory=dict, repr=False, compare=False)

    @property
    def records(self) -> pd.DataFrame:
        """For each id that it has answered, the latest exchange: how it stopped, its tokens, calls and transcript."""
        return pd.DataFrame([{"id": name} | record for name, record in self._records.items()])

    def __call__(self, problems: list[Problem]) -> list[str]:
        finish(self._ask(self.loaded, problems))
        records = [self._records[problem.id] for problem in problems]
        for stop in {record["stop"] for record in records} - {"finished"}:
            warnings.warn(
                f"Some replies of {self.name} were {stop}, and count as wrong. See its records.", stacklevel=1
            )
        return [record["output"] for record in records]

    @cached_property
    def loaded(self) -> Any:
        on_this_machine = {"attempt_timeout": None} if self.name.startswith("hf/") else {}  # slow, but never silent
        return connect(self.name, DEFAULTS | on_this_machine | self.options)

    async def _ask(self, model: Any, problems: list[Problem]) -> None:
        from tsh.models.chat.conversation import converse

        async def ask(problem: Problem) -> None:
            self._records[problem.id] = await converse(model, self.view, problem, [])

        alone = 0 if self._records else 1  # so that a refused key costs one request
        for group in problems[:alone], problems[alone:]:
            # What is under way when one fails is paid for, so let it reach the cache.
            for error in filter(None, await asyncio.gather(*map(ask, group), return_exceptions=True)):
                cause = f"{type(first_cause(error)).__name__}: {str(first_cause(error))[:300]}"
                raise InputError(f"{self.name} failed ({cause}). Finished replies are cached.") from None


def chat_model(name: str, view: str = "text", **options: Any) -> ChatModel:
    """Any model of Inspect's, shown the signal as `text`, as a `plot`, as `events` or through `tools`.

    `options` are the view's (tokens, calls, segmenter, reader, instructions) and Inspect's, such as max_tokens.
    """
    if not isinstance(name, str) or "/" not in name:
        raise InputError(f"{name!r} must name a provider and a model, like openai/gpt-4.1-mini.")
    if secret := [option for option in options if re.search(r"(?i)(key|token|headers)$", option)]:
        raise InputError(f"Leave out {secret[0]}: settings are saved with results. Put keys in the environment.")
    shown = {option: options.pop(option) for option in list(options) if option in View.__annotations__}
    return ChatModel(name, View(view, **shown), options)


def inspect_task(bench: Benchmark, view: str = "text", split: str = "test", **options: Any) -> Any:
    """A task for `inspect eval`, with the views of `chat_model` and the scorer of `evaluate`."""
    check_installed()
    from tsh.models.chat.conversation import make_task

    return make_task(bench, View(view, **options), split)
