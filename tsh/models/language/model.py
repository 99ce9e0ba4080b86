"""A language model's checkpoint, and the model for `evaluate` that it loads as."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from accelerate.utils import send_to_device

from tsh._errors import InputError
from tsh._imports import name_of
from tsh.answers.clock import Clock
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.data.sensor import scaled
from tsh.haystack.timeline import Segment
from tsh.models.checkpoint import Checkpoint
from tsh.models.devices import device, occupy, scoring_precision
from tsh.models.language.config import ModelConfig, OwnEncoder
from tsh.models.language.flamingo import stretch
from tsh.models.language.frozen import CHECKSUM
from tsh.models.language.network import SeriesLM, build_network
from tsh.models.language.text import CompactText, Prompt, Ticks
from tsh.models.learnt import Learnt
from tsh.tasks import BY_NAME
from tsh.tasks.questions import known_wording
from tsh.tasks.task import Task

_POSITIONS = "bridge.positions"
_OF_LATENTS = tuple(f"bridge.{part}" for part in ("encoder.latents", "encoder.layers", "from_latents", "places"))


def describe_network(network: SeriesLM) -> dict[str, Any]:
    """What a checkpoint must say, beside its weights, for the network to be built again."""
    return {
        "config": network.settings.model_dump(),
        "trained_parameters": sum(p.numel() for p in network.parameters() if p.requires_grad),
        "vocabulary": network.text.vocabulary if isinstance(network.text, CompactText) else None,
        "ticks": getattr(network.text, "ticks", None),
    }


def load_network(checkpoint: Checkpoint, config: ModelConfig | None = None, architecture: Any = None) -> SeriesLM:
    """The checkpoint's network; or, to train on from it, its weights in the network that `config` asks for."""
    folder, stored, weights = checkpoint
    saved = ModelConfig.checked(stored["config"], folder / "settings.json")
    name = saved.encoder.architecture
    if config and (config.backbone, name_of(config.encoder.architecture)) != (saved.backbone, name):
        raise InputError(f"{folder} is a {name} on {saved.backbone}. Set the same.")
    if isinstance(saved.encoder, OwnEncoder) and not config:
        if architecture is None:  # a file must not choose what code runs
            raise InputError(f"{folder} has the encoder {name}, which is not ours. Pass its class as architecture=.")
        saved = saved.changed(encoder={**dict(saved.encoder), "architecture": architecture})
    words, ticks = stored["vocabulary"], Ticks(*stored["ticks"]) if stored.get("ticks") else None
    compact = CompactText(words, stored["activities"], (config or saved).terse, ticks) if words else None
    network = build_network(config or saved, compact, stored.get("channels", 3), stored)
    wanted = network.tensors()
    if name == "flamingo" and _POSITIONS in weights.keys() & wanted:
        weights[_POSITIONS] = stretch(weights[_POSITIONS], len(wanted[_POSITIONS]))
    if config and config.anchoring and config.anchoring.tile_seconds:  # it may have any number of latents
        weights = {name: weight for name, weight in weights.items() if not name.startswith(_OF_LATENTS)}
    misfits = [n for n in weights if n != CHECKSUM and (n not in wanted or weights[n].shape != wanted[n].shape)]
    missing = misfits or network.load_state_dict(weights).missing_keys
    if misfits or (missing and not config):
        raise InputError(f"{folder} does not fit the model at {missing[0]}. Use its encoder sizes and tuning.")
    if compact and "bridge.places" in missing:
        network.bridge.learn_places()  # type: ignore[operator]
    return network


@dataclass(frozen=True)
class LanguageModel:
    """A network as a model for `evaluate`."""

    network: SeriesLM
    timeline_of: Callable[[Problem], Sequence[Segment]] | None = field(default=None, repr=False)  # for an oracle
    learnt: Learnt = field(default=Learnt({}), repr=False)
    tasks: Sequence[Task] = field(default=tuple(BY_NAME.values()), repr=False)

    def __call__(self, problems: list[Problem]) -> list[str]:
        anchoring = self.network.settings.anchoring
        if anchoring and anchoring.tile_seconds and len({len(problem.signal) for problem in problems}) > 1:
            return [self([problem])[0] for problem in problems]  # their numbers of latents differ
        network, config = occupy(self.network).eval(), self.network.settings
        prompts = [self._prompt(problem) for problem in problems]
        signals = [scaled(problem.signal, self.learnt.record.get("scaling")) for problem in problems]
        batch = network.batch([network.text.encode(p) for p in prompts], signals)
        with scoring_precision(config.precision):
            replies = network.generate(**send_to_device(batch, device()), max_new_tokens=config.scoring.new_tokens)
        return [network.text.decode(ids, prompt) for ids, prompt in zip(replies, prompts, strict=True)]

    def _prompt(self, problem: Problem) -> Prompt:
        self.learnt.check(problem)
        text, kind, question = self.network.text, self.network.settings.timeline, problem.question
        if isinstance(text, CompactText) and not {name.lower() for name in problem.activities} <= {*text.vocabulary}:
            raise InputError("This built-in model has no words for these activities. Train one on this cohort.")
        if isinstance(text, CompactText) and question != problem._wording:  # to any other it would answer at random
            trained = [task for task in self.tasks if task.name in (self.learnt.tasks or BY_NAME)]
            question = known_wording(question, problem.activities, trained)
        timeline = self.timeline_of(problem) if self.timeline_of and kind != "none" else ()
        clock = Clock.starting(problem.start, problem.rate)
        return Prompt(question, clock, len(problem.signal), timeline, kind == "tagged", problem._sensor, problem._hint)


def load_language_model(checkpoint: Checkpoint, bench: Benchmark | None, architecture: Any) -> LanguageModel:
    network = load_network(checkpoint, architecture=architecture)
    if network.settings.timeline != "none" and bench is None:
        raise InputError(f"{checkpoint.folder} is an oracle. Pass bench=, so that it can read the true timelines.")
    timeline_of = None if bench is None else lambda problem: bench[problem.id].timeline
    learnt = Learnt(checkpoint.settings)
    return LanguageModel(network, timeline_of, learnt, learnt.known_tasks(bench))
