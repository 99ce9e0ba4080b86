"""Requests through Inspect, which is imported only when a model is loaded. A server's failure is never an answer."""

import asyncio
import os
import re
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from threading import Thread
from typing import Any

from tsh._errors import InputError
from tsh._files import digest

# Inspect's own would wait for a silent server, and retry a dead one, for ever.
DEFAULTS = {"max_tokens": 2048, "max_retries": 6, "attempt_timeout": 600}
STOPS = {"max_tokens": "cut off", "model_length": "too long", "content_filter": "filtered"}
_TOO_LONG = re.compile(r"context (length|size|window)|maximum model length|max_tokens must be at least 1")
_PAUSE = 0.25  # seconds, for each reply that the server has given up on


class GivenUp(Exception):
    """The server sent status 200, but its `finish_reason` says that it failed."""


def check_installed() -> None:
    if not find_spec("inspect_ai"):
        raise InputError("Chat models need Inspect. Install tsh with its extra: pip install -e '.[chat]'.")


def connect(name: str, options: dict[str, Any], **arguments: Any) -> Any:
    """Those `options` that are no settings of a request go to the provider, as `arguments` do."""
    check_installed()
    from inspect_ai.model import GenerateConfig, get_model

    config = {option: value for option, value in options.items() if option in GenerateConfig.model_fields}
    arguments |= {option: value for option, value in options.items() if option not in config}
    try:
        model = get_model(name, config=GenerateConfig(**config), memoize=False, **arguments)
    except Exception as error:  # each provider has its own kinds
        raise InputError(f"Inspect cannot load {name}: {re.sub(r'.[/]?(bold|blue).', '', str(error))}") from None
    cache_scopes(model)  # now, while the files are those that were loaded
    return model


def cache_scopes(model: Any) -> dict[str, str]:
    """What Inspect's key leaves out: the servers that the environment names, and the weights behind a local name."""
    from tsh.cache.identity import weights_of  # it needs pydantic, which comes with Inspect

    if not hasattr(model, "tsh_scopes"):
        servers = {name: url for name, url in os.environ.items() if name.endswith("_BASE_URL")}
        weights = {"weights": weights_of(model.api.model.name_or_path)} if str(model).startswith("hf/") else {}
        model.tsh_scopes = {"servers": digest(servers)} | weights
    return model.tsh_scopes


async def reply_of(model: Any, retries: int, *request: Any, **options: Any) -> Any:
    """One that the server gave up on is asked for again, `retries` times."""
    from inspect_ai.model import ModelOutput

    _guard(model.api)
    try:
        for attempt in range(retries):
            with suppress(GivenUp):
                return await model.generate(*request, **options)
            await asyncio.sleep(_PAUSE * attempt)
        return await model.generate(*request, **options)
    except Exception as error:
        if getattr(error, "status_code", 0) != 400 or not _TOO_LONG.search(str(first_cause(error))):
            raise
        # Made here, outside the cache: the server may be started again with a longer context.
        return ModelOutput.from_content(str(model), "", "model_length")


def first_cause(error: BaseException) -> BaseException:
    """Inspect's wrappers quote the whole request."""
    return first_cause(error.__cause__) if error.__cause__ else error


def finish(work: Coroutine) -> None:
    running = asyncio.run_coroutine_threadsafe(work, _own_loop())
    try:
        running.result()
    finally:
        running.cancel()  # after an interrupt


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """Jupyter's loop is busy running the caller, and a provider's connections last only as long as their loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _guard(api: Any) -> None:
    """Sees each reply before Inspect's cache and logs do."""
    if "generate" in vars(api):
        return
    send = api.generate

    async def generate(**request: Any) -> Any:
        try:
            result = await send(**request)
        except Exception as error:
            _hide_key(error, api.api_key)
            raise
        reply, call = result if isinstance(result, tuple) else (result, None)
        choices = (getattr(call, "response", None) or {}).get("choices") or []
        _hide_key(call, api.api_key)
        if isinstance(reply, Exception):
            _hide_key(reply, api.api_key)
        elif failed := {choice.get("finish_reason") for choice in choices} & {"error", "abort"}:
            raise GivenUp(f"the server gave up on its reply, with the finish_reason {failed.pop()}")
        elif reply.stop_reason == "unknown":  # local models give no reason
            at_limit = reply.usage and reply.usage.output_tokens == request["config"].max_tokens
            reply.choices[0].stop_reason = "max_tokens" if at_limit else "stop"
        return result

    api.generate = generate


def _hide_key(holder: Any, key: str | None) -> None:
    """A server may quote the key, and Inspect logs errors and raw calls as they are."""

    def hidden(part: Any) -> Any:
        text = str(part).replace(str(key), "<key>")
        return part if text == str(part) else {"hidden": text} if isinstance(part, dict) else text

    while holder is not None and len(key or "") >= 8:  # a shorter one is a local server's stand-in
        vars(holder).update({name: hidden(part) for name, part in vars(holder).items()})
        if isinstance(holder, BaseException):
            holder.args = tuple(map(hidden, holder.args))
        holder = getattr(holder, "__context__", None)
