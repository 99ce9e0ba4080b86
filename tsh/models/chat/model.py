"""A chat model as a model for `evaluate`. Inspect is imported only when one is asked."""

import asyncio
import os
import re
import warnings
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Any

import pandas as pd

from tsh._errors import InputError, check_name, check_whole
from tsh._files import digest, file_digest
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark

DEFAULTS = {"max_tokens": 2048, "max_retries": 6}  # Inspect's own would retry a dead server for ever


@dataclass(frozen=True)
class View:
    kind: str = "text"
    tokens: int = 4000  # for a table of values
    calls: int = 12  # of tools, for each problem
    segmenter: str | Path | None = None  # a checkpoint's folder
    instructions: str | None = None  # in place of the paper's, which ask for reasoning step by step

    def __post_init__(self) -> None:
        check_name("view", self.kind, ("text", "plot", "tools"))
        check_whole("tokens", self.tokens, 200, 10**7)
        check_whole("calls", self.calls, 1, 1000)
        if self.segmenter and self.kind != "tools":
            raise InputError("A segmenter's labels are a tool. Use the view tools, or leave segmenter out.")

    @cached_property
    def loaded_segmenter(self) -> Any:
        import tsh

        if not hasattr(model := tsh.load_model(str(self.segmenter)), "evidence"):
            raise InputError(f"{self.segmenter} is not a segmenter. Give a folder like build/quick/models/segmenter.")
        return model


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

    @property
    def identity(self) -> list[Any]:
        weights = sorted(Path(self.view.segmenter).expanduser().glob("*.safetensors")) if self.view.segmenter else []
        return [type(self), self.name, self.view, self.options, servers(), [file_digest(file) for file in weights]]

    def __call__(self, problems: list[Problem]) -> list[str]:
        asking = asyncio.run_coroutine_threadsafe(self._ask(self.loaded, problems), _own_loop())
        try:
            asking.result()
        finally:
            asking.cancel()  # after an interrupt
        records = [self._records[problem.id] for problem in problems]
        for stop in {record["stop"] for record in records} - {"finished"}:
            warnings.warn(
                f"Some replies of {self.name} were {stop}, and count as wrong. See its records.", stacklevel=1
            )
        return [record["output"] for record in records]

    @cached_property
    def loaded(self) -> Any:
        _check_installed()
        from inspect_ai.model import GenerateConfig, get_model

        options = DEFAULTS | self.options
        config = {name: options.pop(name) for name in list(options) if name in GenerateConfig.model_fields}
        try:
            return get_model(self.name, config=GenerateConfig(**config), memoize=False, **options)
        except Exception as error:  # each provider has its own kinds
            raise InputError(
                f"Inspect cannot load {self.name}: {re.sub(r'.[/]?(bold|blue).', '', str(error))}"
            ) from None

    async def _ask(self, model: Any, problems: list[Problem]) -> None:
        from tsh.models.chat.conversation import converse

        async def ask(problem: Problem) -> None:
            self._records[problem.id] = await converse(model, self.view, problem, [])

        alone = 0 if self._records else 1  # so that a refused key costs one request
        for group in problems[:alone], problems[alone:]:
            # What is under way when one fails is paid for, so let it reach the cache.
            for error in filter(None, await asyncio.gather(*map(ask, group), return_exceptions=True)):
                while error.__cause__:  # Inspect's wrappers quote the whole request
                    error = error.__cause__
                cause = f"{type(error).__name__}: {str(error)[:300]}"
                raise InputError(f"{self.name} failed ({cause}). Finished replies are cached.") from None


def chat_model(name: str, view: str = "text", **options: Any) -> ChatModel:
    """Any model of Inspect's, shown the signal as `text`, as a `plot` or through `tools`.

    `options` are the view's (tokens, calls, segmenter, instructions) and Inspect's (max_tokens, base_url and so on).
    """
    if not isinstance(name, str) or "/" not in name:
        raise InputError(f"{name!r} must name a provider and a model, like openai/gpt-4.1-mini.")
    if secret := [option for option in options if re.search(r"(?i)(key|token|headers)$", option)]:
        raise InputError(f"Leave out {secret[0]}: settings are saved with results. Put keys in the environment.")
    shown = {option: options.pop(option) for option in list(options) if option in View.__annotations__}
    return ChatModel(name, View(view, **shown), options)


def inspect_task(bench: Benchmark, view: str = "text", split: str = "test", **options: Any) -> Any:
    """A task for `inspect eval`, with the views of `chat_model` and the scorer of `evaluate`."""
    _check_installed()
    from tsh.models.chat.conversation import make_task

    return make_task(bench, View(view, **options), split)


def servers() -> str:
    """Stands for the servers that the environment names, which Inspect's key for its cache leaves out."""
    return digest({name: url for name, url in os.environ.items() if name.endswith("_BASE_URL")})


def _check_installed() -> None:
    if not find_spec("inspect_ai"):
        raise InputError("Chat models need Inspect. Install tsh with its extra: pip install -e '.[chat]'.")


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """Jupyter's loop is busy running the caller, and a provider's connections last only as long as their loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop
