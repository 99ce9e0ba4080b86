"""A profile, with a user's overrides, checked before anything runs."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from tsh._errors import InputError, check_name
from tsh._files import digest
from tsh.benchmark.generate import MAX_CONTEXT_SECONDS, checked_contexts, checked_sizes, checked_tasks, configured_tasks
from tsh.data.cohort import FOLDS, SPLITS
from tsh.load import DATASETS
from tsh.models.chat.model import ChatModel, chat_model
from tsh.models.chat.rationales import Endpoint
from tsh.models.config import Strict, Trainable, merged
from tsh.models.language.config import ARCHITECTURES, ModelConfig
from tsh.models.segmenter.config import ScannerConfig, SegmenterConfig
from tsh.tasks.task import PRESETS

SIGNAL_MODELS = ("flamingo", "itformer")  # the language models that get no timeline
ORACLES = ("oracle", "oracle-untagged")
TRAINED = (*SIGNAL_MODELS, *ORACLES)
ANCHORED = tuple(f"{name}-anchored" for name in SIGNAL_MODELS)
_OUR_NAMES = re.compile(
    r"(?i)chance|blind|solver|baselines|own|majority|xgboost|(flamingo|itformer)(-anchored.*)?|oracle(-untagged)?"
    r"|(segmenter|scanner|classify|sweep|length|ecg)(-.*)?|.*-(shuffled|swapped|seed\d+)"
)
PROFILES: dict[str, dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("profiles.yaml").read_bytes())
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Insertion(Strict):
    contexts: list[float]
    naming_contexts: list[float]
    train: Annotated[int, Field(ge=2)]
    test: Annotated[int, Field(ge=2)]

    _contexts = field_validator("contexts", "naming_contexts", mode="before")(lambda value: read_contexts(value))


class Classification(Strict):
    contexts: list[float]
    sizes: dict[str, int]
    stitched_sizes: dict[str, int]
    models: list[str]
    flamingo: dict[str, Any]  # changes to the retrieval model of that name
    itformer: dict[str, Any]

    _contexts = field_validator("contexts", mode="before")(lambda value: read_contexts(value))


class Sweep(Strict):
    latents: list[PositiveInt]
    seconds: Annotated[float, Field(gt=0, le=MAX_CONTEXT_SECONDS)]


class Cost(Strict):
    contexts: list[float]
    training_longest: PositiveFloat

    _contexts = field_validator("contexts", mode="before")(lambda value: read_contexts(value))


class Ablation(Strict):
    seconds: Annotated[float, Field(gt=0, le=MAX_CONTEXT_SECONDS)] = 100
    test: PositiveInt = 150  # samples a cell
    arms: list[str] = []  # of those that notebook 14 defines
    changes: dict[str, Any] = {}  # to flamingo-anchored, in every arm
    budgets: dict[str, dict[str, Any]] | None = None  # further changes, by arm
    chronos: str = "amazon/chronos-2"


class Anchored(Strict):
    models: list[str] = []  # each is trained if `train` has it too
    flamingo: dict[str, Any] = {}  # changes to the paper's model of that name
    itformer: dict[str, Any] = {}
    hardened: dict[str, Any] | None = None  # changes to flamingo-anchored, which trains on under that preset
    ablation: Ablation = Ablation()


class Length(Strict):
    """The studies of notebook 15. profiles.yaml explains them."""

    needle_seconds: tuple[PositiveFloat, PositiveFloat] = (3, 10)
    tile_seconds: PositiveFloat = 100
    contexts: list[PositiveFloat] = []  # of the four arms
    sizes: dict[str, int] = {"train": 600, "val": 20, "test": 150}
    latents: PositiveInt = 72  # in a window if they are fixed, and in a tile if they grow
    sweep: Sweep = Sweep(latents=[], seconds=900)  # further numbers of latents in a tile
    start: dict[str, Any] = {}  # changes to flamingo-anchored, for the model that every arm starts from
    changes: dict[str, Any] = {}  # and in every arm
    scanner: dict[str, Any] = {}  # changes to the segmenter
    scans: list[tuple[PositiveFloat, PositiveInt]] = []  # the scanner's lengths, each with its test samples a cell
    simulated: dict[str, Any] | None = None  # the options of a second cohort, long enough not to repeat


class Day(Strict):
    """The studies of notebooks 18 to 20. profiles.yaml explains them."""

    tests: Annotated[list[tuple[PositiveFloat, PositiveInt]], Field(min_length=1)] = [(100, 20)]
    paper_tests: list[tuple[PositiveFloat, PositiveInt]] = []
    blind: dict[str, int] = {"train": 300, "val": 50}
    folds: Annotated[list[Annotated[int, Field(ge=0, lt=FOLDS)]], Field(min_length=1)] = [0]
    scanner: dict[str, Any] = {}  # changes to the scanner
    reader: dict[str, Any] = {}  # changes to Flamingo, which make it the event reader


class Natural(Strict):
    """The study of notebook 16. profiles.yaml explains it."""

    needs_ecg: bool = False  # else a simulated signal stands in for it
    contexts: list[PositiveFloat] = [10, 100]  # the first is also a tile
    sizes: dict[str, int] = {"train": 600, "val": 30, "test": 150}
    scanner: dict[str, Any] = {}  # changes to the scanner
    flamingo: dict[str, Any] | None = None  # changes to flamingo-anchored; None trains none


class Settings(Strict):
    dataset: str
    dataset_options: dict[str, Any]
    seed: Seed
    seeds: list[Seed] = []
    trainings: Annotated[int, Field(gt=0, le=FOLDS)] = 1
    contexts: list[float]
    tasks: list[str]
    sizes: dict[str, int]
    preset: str
    difficulty: dict[str, Any]
    stitch: bool
    insertion: Insertion
    rationales: Literal["template", "endpoint"]
    endpoint: Endpoint
    train: list[str]
    needs_gpu: bool
    processes: PositiveInt | None
    torchrun: list[str]
    flamingo: ModelConfig
    itformer: ModelConfig
    oracle: ModelConfig
    classification: Classification
    segment: list[str]
    segmenter: SegmenterConfig
    audit_samples: Annotated[int, Field(gt=1, le=10_000)]
    sweep: Sweep
    cost: Cost
    models: dict[str, dict[str, Any]] = {}
    anchored: Anchored = Anchored()
    length: Length = Length()
    natural: Natural = Natural()
    day: Day = Day()

    _contexts = field_validator("contexts", mode="before")(lambda value: read_contexts(value))

    @model_validator(mode="after")
    def _known_choices(self) -> Self:
        check_name("data set", self.dataset, DATASETS)
        if len({*self.seeds}) < len(self.seeds):
            raise InputError(f"seeds must all differ, and {self.seeds} do not.")
        check_name("preset", self.preset, PRESETS)  # natural windows have a notebook of their own
        configured_tasks(checked_tasks(self.tasks), self.difficulty, self.preset)
        for sizes in self.sizes, self.classification.sizes, self.classification.stitched_sizes:
            if len(checked_sizes(sizes)) < len(SPLITS):
                raise InputError(f"sizes must give some samples to each of {', '.join(SPLITS)}.")
        for name in SIGNAL_MODELS:
            if {self.model(name).architecture, self.classifier(name).architecture} != {ARCHITECTURES[name]}:
                raise InputError(
                    f"{name} keeps its architecture. Add yours as `models: {{mine: {{like: {name}, ...}}}}`."
                )
        classifiers = [self.classifier(name) for name in (*self.classification.models, *SIGNAL_MODELS)]
        for preset in self.segment:
            check_name("preset", preset, PRESETS)
        for name in self.train:
            check_name("model", name, TRAINED)
        own = [model for model in self.own_models().values() if isinstance(model, ModelConfig)]
        for name in self.anchored.models:
            check_name("anchored model", name, SIGNAL_MODELS)
        anchored = [
            *map(self.model, ANCHORED),
            self.event_reader(),
            *(one for one, _ in self.studies().values() if isinstance(one, ModelConfig)),
        ]
        timelines = {model.timeline for model in (self.flamingo, self.itformer, *classifiers, *anchored, *own)}
        if timelines != {"none"} or self.oracle.timeline != "tagged":
            raise InputError("timeline cannot be changed: only a model named as an oracle is given one.")
        return self

    @property
    def own_tasks(self) -> list[str]:
        return [name for name in self.tasks if ":" in name]

    def model(self, name: str) -> ModelConfig:
        check_name("model", name, (*TRAINED, *ANCHORED))
        if name in ANCHORED:
            paper = name.removesuffix("-anchored")
            return self.model(paper).changed(**getattr(self.anchored, paper))
        if name == "oracle-untagged":
            return self.oracle.changed(timeline="untagged")
        return getattr(self, name)

    def anchored_models(self) -> dict[str, ModelConfig]:
        names = [f"{name}-anchored" for name in self.anchored.models if name in self.train]
        return {name: self.model(name) for name in names}

    def classifier(self, name: str) -> ModelConfig:
        check_name("classifier", name, SIGNAL_MODELS)
        return self.model(name).changed(**getattr(self.classification, name))

    def scanner(self) -> ScannerConfig:
        usual = ScannerConfig(**self.segmenter.model_dump(), tile_seconds=self.length.tile_seconds)
        return usual.changed(**self.length.scanner)

    def day_scanner(self) -> ScannerConfig:
        return self.scanner().changed(**self.day.scanner)

    def event_reader(self) -> ModelConfig:
        """Flamingo's language model, behind the scanner of `day`."""
        changes = dict(self.day.reader)
        encoder = {"architecture": "events", "scanner": self.day_scanner().model_dump()}
        return self.flamingo.changed(encoder=merged(encoder, changes.pop("encoder", {})), **changes)

    def studies(self) -> dict[str, tuple[Trainable, int]]:
        """What notebooks train beside the retrieval models: the settings of each kind of model, and how many of it."""
        anchored, length, natural, scanner = self.anchored, self.length, self.natural, self.scanner()
        flamingo, trains = self.model(ANCHORED[0]), ANCHORED[0] in self.anchored_models()
        arms, again = 4 * len(length.contexts) + len(length.sweep.latents), 1 if self.seeds else self.trainings
        changes = {
            "14: hardened": (anchored.hardened, anchored.hardened is not None),
            "14: ablation": (anchored.ablation.changes, again * len(anchored.ablation.arms)),
            "15: start": (length.start, again * (arms > 0)),
            "15: arms": (length.changes, again * arms),
            "16: flamingos": (natural.flamingo, 2 * again * (natural.flamingo is not None)),
        }
        studies: dict[str, tuple[Trainable, int]] = {
            "09: segmenters": (self.segmenter, len(self.segment)),
            "15: scanners": (scanner, int(bool(self.segment and length.scans))),
            "16: scanners": (scanner.changed(**natural.scanner), 2 * again * bool(self.segment)),
            "18: scanners": (self.day_scanner(), again * bool(self.segment)),
            "20: scanners": (self.day_scanner(), len({*self.day.folds} - {0}) * bool(self.segment)),
        }
        return studies | {name: (flamingo.changed(**own or {}), n * trains) for name, (own, n) in changes.items()}

    def segmenter_name(self, preset: str) -> str:
        return "segmenter" if preset == "paper" else f"segmenter-{preset}"

    def own_models(self) -> dict[str, ModelConfig | ChatModel | str]:
        """Each entry of `models`, as settings to train, a chat model, or `module:name` of a function."""
        return {name: self._own_model(name, dict(entry)) for name, entry in self.models.items()}

    def _own_model(self, name: str, entry: dict[str, Any]) -> ModelConfig | ChatModel | str:
        if not re.fullmatch(r"\w[\w-]{0,49}", name) or _OUR_NAMES.fullmatch(name):
            raise InputError(
                f"{name!r} cannot name a model of yours. Use letters, digits and dashes, and no name of ours."
            )
        if entry.keys() == {"function"}:
            return str(entry["function"])
        if "chat" in entry:
            return chat_model(entry.pop("chat"), **entry)
        if "like" not in entry:
            raise InputError(
                f"models.{name} needs `like: flamingo`, `chat: provider/model` or `function: module:name` alone."
            )
        check_name(f"models.{name}.like", like := entry.pop("like"), (*SIGNAL_MODELS, *ANCHORED))
        return self.model(like).changed(**entry)


def model_config(name: str, profile: str, changes: dict[str, Any]) -> ModelConfig | SegmenterConfig:
    check_name("model", name, (*TRAINED, *ANCHORED, "segmenter", "scanner", "event-reader"))
    settings = load_settings(profile)
    others: dict[str, ModelConfig | SegmenterConfig] = {"segmenter": settings.segmenter, "scanner": settings.scanner()}
    others["event-reader"] = settings.event_reader()
    return (others.get(name) or settings.model(name)).changed(**changes)


def default_name(profile: str, settings: Settings, from_run: str | None, model: str | None, on_files: bool) -> str:
    """The profile's name, with a suffix if anything is changed, so that an experiment overwrites no standard run."""
    settings = settings.model_copy(update={"trainings": 1})  # further ones only add rows
    if settings == load_settings(profile) and not (from_run or model or on_files):
        return profile
    return f"{profile}-{digest(settings.model_dump(exclude_defaults=True), from_run, model, on_files)[:6]}"


def load_settings(
    profile: str, dataset: str | None = None, contexts: Any = None, overrides: Any = None, preset: str | None = None
) -> Settings:
    """`overrides` is a YAML file or its contents; the other arguments win over it."""
    check_name("profile", profile, PROFILES)
    changes = _read_overrides(overrides) if overrides else {}
    given = {"dataset": dataset, "contexts": contexts, "preset": preset}
    changes |= {name: value for name, value in given.items() if value is not None}
    values = _profile(profile)
    if changes.get("dataset", values["dataset"]) != values["dataset"]:
        values["dataset_options"] = {}  # they were the other data set's
    return Settings.checked(merged(values, changes), overrides if isinstance(overrides, str | Path) else "Settings")


def read_contexts(contexts: Any) -> list[float]:
    """Also as make and `papermill -p` pass them: "10 30" or "[10, 30]"."""
    values = []
    for item in contexts if isinstance(contexts, list | tuple) else [contexts]:
        if not isinstance(item, str):
            values.append(item)
        elif re.search(r"\d,\d", item) and not item.startswith("["):
            raise InputError(f'The comma in {item!r} is ambiguous. Use spaces and decimal points: "2.56 10".')
        else:
            words = re.findall(r"[^\s,\[\]]+", item)
            values += [float(w) if re.fullmatch(r"\d*\.?\d+(e\d+)?", w) else w for w in words]
    return checked_contexts(values)


def _profile(name: str) -> dict[str, Any]:
    values = dict(PROFILES[name])
    return merged(_profile(values.pop("extends")), values) if "extends" in values else values


class _EachKeyOnce(yaml.SafeLoader):
    """PyYAML would keep the last of two, and drop the first in silence."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if (name := str(key.value)) in lines:
                raise yaml.YAMLError(
                    f"{name} is in line {lines[name]} and in line {key.start_mark.line + 1}. Keep one."
                )
            lines[name] = key.start_mark.line + 1
        return node


def _read_overrides(overrides: Any) -> dict[str, Any]:
    values = overrides
    if isinstance(overrides, str | Path):
        try:
            values = yaml.load(Path(overrides).expanduser().read_bytes(), _EachKeyOnce) or {}
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"Cannot read the settings in {overrides}: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f"{overrides} must hold `name: value` lines, such as `seed: 1`.")
    return dict(values)
