"""One problem's exchange with an Inspect model, and the Inspect task that holds one for each sample."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from inspect_ai import Task
from inspect_ai import model as chat
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Target, accuracy, grouped, scorer, stderr
from inspect_ai.solver import Generate, TaskState, solver
from inspect_ai.tool import ToolDef, ToolError

from tsh._errors import InputError
from tsh.benchmark.evaluate import score
from tsh.benchmark.sample import Problem, series_mark
from tsh.benchmark.store import Benchmark
from tsh.models.chat import views
from tsh.models.chat.model import DEFAULTS, View, servers

_STOPS = {"max_tokens": "cut off", "model_length": "too long", "content_filter": "filtered"}
_TIMES = {end: f"A clock time like 02:09:52:000 PM, or empty for the recording's {end}." for end in ("start", "stop")}


async def converse(model: chat.Model, view: View, problem: Problem, messages: list) -> dict[str, Any]:
    """Fill `messages`. The record's `output` is empty unless the model finished its reply."""
    _hide_keys(model.api)
    messages[:] = [chat.ChatMessageUser(content=_question(view, problem))]
    tools, usage, calls, requests = _tools(view, problem), chat.ModelUsage(), 0, 0
    cache = model.config.cache is not False and chat.CachePolicy(expiry=None, scopes={"servers": servers()})
    while True:
        left = view.calls - calls if tools else 0
        reply = await model.generate(messages, tools, "auto" if left > 0 else "none", cache=cache)
        usage, requests = usage + (reply.usage or chat.ModelUsage()), requests + 1
        messages.append(reply.message)
        asked, stop = reply.message.tool_calls or [], _stop(model, reply)
        if not asked or left <= 0 or stop in _STOPS.values():
            break
        allowed = reply.message.model_copy(update={"tool_calls": asked[:left]})
        messages += (await chat.execute_tools([allowed], tools, max_output=2 * view.tokens + 10_000)).messages
        messages += [chat.ChatMessageTool(content="Not run.", tool_call_id=call.id) for call in asked[left:]]
        calls += len(asked[:left])
        if calls == view.calls:
            messages.append(chat.ChatMessageUser(content="You have no calls left. Answer now."))
    record = {"output": reply.completion if stop == "finished" else "", "stop": stop, "requests": requests}
    tokens = {"input_tokens": usage.total_tokens - usage.output_tokens, "output_tokens": usage.output_tokens}
    return record | {"tool_calls": calls, **tokens, "transcript": json.dumps(list(map(_turn, messages[1:])))}


def make_task(bench: Benchmark, view: View, split: str) -> Task:
    @solver
    def read_signal() -> Callable:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            record = await converse(chat.get_model(), view, bench[str(state.sample_id)].problem, state.messages)
            state.output = chat.ModelOutput.from_content(str(state.model), record.pop("output"))
            state.metadata |= {name: value for name, value in record.items() if name != "transcript"}
            return state

        return solve

    @scorer(metrics=[accuracy(), stderr(), grouped(accuracy(), "task", all=False)])
    def tsh_score() -> Callable:
        async def judge(state: TaskState, target: Target) -> Score:
            task, output = state.metadata["task"], state.output.completion
            result = score(bench.tasks.get(task, task), target.text, output, bench.cohort.activities)
            return Score(value=CORRECT if result.correct else INCORRECT, answer=output, metadata=asdict(result))

        return judge

    samples = [
        Sample(row.question, target=row.answer, id=row.id, metadata={"task": row.task, "seconds": row.context_seconds})
        for row in bench.rows_of(split).itertuples()
    ]
    return Task(samples, solver=read_signal(), scorer=tsh_score(), config=chat.GenerateConfig(**DEFAULTS), name="tsh")


def _question(view: View, problem: Problem) -> list[chat.Content]:
    before, _, after = problem.prompt.rpartition(series_mark(problem._sensor))
    before += f"The possible activities are: {', '.join(problem.activities)}.\n\n"
    after = f"\n\n{view.instructions}" if view.instructions else after
    if view.kind == "plot":
        return [chat.ContentText(text=before), *_image(problem), chat.ContentText(text=after.lstrip())]
    invitation = f"Use the tools to look at any stretch of the recording. You may make {view.calls} calls."
    shown = views.values(problem, view.tokens) if view.kind == "text" else invitation
    return [chat.ContentText(text=before + shown + after)]


def _image(problem: Problem) -> list[chat.ContentImage]:
    return [chat.ContentImage(image=views.plot(problem))]


def _tools(view: View, problem: Problem) -> list[ToolDef]:
    def tool(name: str, show: Callable[[Problem], Any], description: str) -> ToolDef:
        async def execute(start: str, stop: str) -> Any:
            try:
                part = views.stretch(problem, start.strip(), stop.strip())
            except InputError as error:
                raise ToolError(str(error)) from None  # the model is told, and may try again
            return show(part)

        return ToolDef(execute, name, description, _TIMES)

    tools = [
        tool("summary", views.summary, "Each channel's mean, spread, range and strongest frequency in a stretch."),
        tool("values", partial(views.values, tokens=view.tokens), "A table of a stretch. A shorter one is finer."),
        tool("plot", _image, "A plot of a stretch, with a clock axis."),
    ]
    if view.segmenter:
        show = partial(views.labels, segmenter=view.loaded_segmenter)
        tools.append(tool("labels", show, "The activities that a trained model sees in a stretch. It can be wrong."))
    return tools if view.kind == "tools" else []


def _stop(model: chat.Model, reply: chat.ModelOutput) -> str:
    limit = model.config.max_tokens or model.api.max_tokens()
    if reply.stop_reason == "unknown" and reply.usage and reply.usage.output_tokens == limit:
        return "cut off"  # local models give no reason
    ended = "out of calls" if reply.message.tool_calls else "finished" if reply.completion.strip() else "empty"
    return _STOPS.get(reply.stop_reason, ended)


def _turn(message: chat.ChatMessage) -> dict[str, Any]:
    """Without its images, which the calls' arguments draw again."""
    calls = [
        {"tool": call.function, "arguments": call.arguments} for call in getattr(message, "tool_calls", None) or []
    ]
    error = getattr(message, "error", None)
    return {"role": message.role, "text": error.message if error else message.text, "calls": calls}


def _hide_keys(api: Any) -> None:
    """A server's error may quote the key, and Inspect writes errors to its logs as they are."""
    if "generate" in vars(api) or len(key := api.api_key or "") < 8:  # done already, or a local server's stand-in
        return
    send = api.generate

    def hide(error: BaseException | None) -> None:
        while error:
            error.args = tuple(hidden(part) for part in error.args)
            vars(error).update({name: hidden(part) for name, part in vars(error).items()})
            error = error.__context__

    def hidden(part: Any) -> Any:
        return str(part).replace(key, "<key>") if key in str(part) else part

    async def generate(*arguments: Any, **options: Any) -> Any:
        try:
            result = await send(*arguments, **options)
        except Exception as error:
            hide(error)
            raise
        if isinstance(result, tuple) and key in str(result[1].response):  # the reply or its error, and the raw call
            result[1].response = {"hidden": hidden(result[1].response)}
            hide(result[0] if isinstance(result[0], Exception) else None)
        return result

    api.generate = generate
