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
from tsh.models.chat.connection import DEFAULTS, STOPS, cache_scopes, reply_of
from tsh.models.chat.views import View

_TIMES = {end: f"A clock time like 02:09:52:000 PM, or empty for the recording's {end}." for end in ("start", "stop")}


async def converse(model: chat.Model, view: View, problem: Problem, messages: list) -> dict[str, Any]:
    """Fill `messages`. The record's `output` is empty unless the model finished its reply."""
    messages[:] = [chat.ChatMessageUser(content=_question(view, problem))]
    tools, usage, calls, requests = _tools(view, problem), chat.ModelUsage(), 0, 0
    while True:
        left = view.calls - calls if tools else 0
        reply = await _cached_reply(model, messages, tools, "auto" if left > 0 else "none")
        usage, requests = usage + (reply.usage or chat.ModelUsage()), requests + 1
        messages.append(reply.message)
        asked, stop = reply.message.tool_calls or [], _stop(reply)
        if not asked or left <= 0 or stop in STOPS.values():
            break
        allowed = reply.message.model_copy(update={"tool_calls": asked[:left]})
        messages += (await chat.execute_tools([allowed], tools, max_output=2 * view.tokens + 10_000)).messages
        for call in asked[left:]:
            messages.append(chat.ChatMessageTool(content="Not run.", tool_call_id=call.id, function=call.function))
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
    if view.kind == "events":
        return [chat.ContentText(text=before + views.events(problem, view.loaded_reader) + after)]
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


def _stop(reply: chat.ModelOutput) -> str:
    ended = "out of calls" if reply.message.tool_calls else "finished" if reply.completion.strip() else "empty"
    return STOPS.get(reply.stop_reason, ended)


async def _cached_reply(model: chat.Model, *request: Any) -> chat.ModelOutput:
    retries = DEFAULTS["max_retries"] if model.config.max_retries is None else model.config.max_retries
    for further in {}, {"asked": "again"}:
        cache = model.config.cache is not False and chat.CachePolicy(expiry=None, scopes=cache_scopes(model) | further)
        reply = await reply_of(model, retries, *request, cache=cache)
        if reply.stop_reason != "unknown":  # so an earlier release cached a server's failure; no fresh reply is
            break
    return reply


def _turn(message: chat.ChatMessage) -> dict[str, Any]:
    """Without its images, which the calls' arguments draw again."""
    calls = [
        {"tool": call.function, "arguments": call.arguments} for call in getattr(message, "tool_calls", None) or []
    ]
    error = getattr(message, "error", None)
    return {"role": message.role, "text": error.message if error else message.text, "calls": calls}
