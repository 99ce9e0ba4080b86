"""The settings of a language model and its encoder. Values live in the profiles."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Discriminator, Field, PlainSerializer, PositiveFloat, PositiveInt, Tag, model_validator

from tsh._errors import InputError, check_name
from tsh._imports import name_of
from tsh.models.config import Optimization, Share, Size, Strict, Trainable, check_network, merged
from tsh.models.segmenter.config import ScannerConfig

ARCHITECTURES = {
    "flamingo": "tsh.models.language.flamingo:Flamingo",
    "itformer": "tsh.models.language.itformer:ITFormer",
    "events": "tsh.models.language.events.model:EventBridge",
}
ANCHORED = {
    "flamingo": "tsh.models.language.anchored:AnchoredFlamingo",
    "itformer": "tsh.models.language.anchored:AnchoredITFormer",
}
BUILTIN = "builtin"


class Anchoring(Strict):
    """Ties each latent to a place in the window."""

    anchors: bool = True
    tile_seconds: PositiveFloat | None = None  # Flamingo alone: each tile of a window gets the frames and the latents
    frames: Annotated[Size, Field(multiple_of=2)] = 200  # equal parts of a window of any length; two make a patch
    statistics: bool = True  # of each frame; else `patch` raw rows from its middle
    convolutions: Annotated[int, Field(ge=0, le=1000)] = 3
    teaching_steps: Annotated[int, Field(ge=0, le=10**6)] = 1000  # from timelines; with 0, from rationales alone
    teaching_rate: PositiveFloat = 8e-3
    aligned: bool = True  # a taught latent starts near the built-in model's word for what is there
    tilt: Annotated[float, Field(ge=0)] = 0.2  # radians by which a wrist's training signals are turned


class FlamingoShape(Strict):
    architecture: Literal["flamingo"]
    patch: PositiveInt
    positions: PositiveInt  # rows of the learned table; more patches stretch it
    width: PositiveInt
    depth: PositiveInt
    heads: PositiveInt
    head_width: PositiveInt
    latents: PositiveInt  # per axis; with anchoring, in all
    expansion: PositiveInt  # of every feed-forward layer
    head_start: bool  # initial weights for training from nothing, in minutes
    anchoring: Anchoring | None = None

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        layer = 4 * self.heads * self.head_width + 2 * self.expansion * self.width
        check_network(self.depth, self.width * (self.patch + self.positions + self.latents + self.depth * layer))
        tiled = self.anchoring and self.anchoring.tile_seconds
        if self.anchoring and tiled and not (self.anchoring.teaching_steps and self.latents <= 100):
            raise InputError("tile_seconds needs some teaching_steps, and at most 100 latents a tile.")
        return self


class ITFormerShape(Strict):
    architecture: Literal["itformer"]
    patch: PositiveInt
    width: PositiveInt
    depth: PositiveInt
    heads: PositiveInt
    fusion_width: PositiveInt
    fusion_depth: PositiveInt
    fusion_heads: PositiveInt
    instruct_tokens: PositiveInt
    dropout: Share
    anchoring: Anchoring | None = None

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        encoder = self.width * (self.patch + 16 * self.depth * self.width)
        fusion = self.fusion_width * (self.instruct_tokens + 26 * self.fusion_depth * self.fusion_width)
        check_network(self.depth + self.fusion_depth, encoder + fusion)
        if self.width % (2 * self.heads) or self.fusion_width % (2 * self.fusion_heads):
            raise InputError("Each width must be an even multiple of its heads.")
        if self.anchoring and self.anchoring.tile_seconds:
            raise InputError("Only Flamingo reads a window in tiles.")
        return self


class EventShape(Strict):
    architecture: Literal["events"]
    scanner: ScannerConfig  # the encoder, and its teaching
    candidates: Annotated[int, Field(gt=0, le=1000)]  # that it proposes, at most
    events: Annotated[int, Field(gt=0, le=20)]  # of those that the language model reads, at most
    width: Annotated[int, Field(gt=0, le=2048, multiple_of=4)]  # of the judge
    depth: Annotated[int, Field(gt=0, le=100)]
    judge_steps: Size
    anchoring: None = None


class OwnEncoder(BaseModel, frozen=True, extra="allow"):
    """A user's Bridge, as a class or as `module:name`. Any further settings are keywords of its constructor."""

    architecture: Annotated[Any, PlainSerializer(name_of)]
    anchoring: Anchoring | None = None
    reader: FlamingoShape | ITFormerShape | None = None  # the anchored model of ours whose encoder it replaces

    @model_validator(mode="after")
    def _a_class_or_its_name(self) -> Self:
        if not isinstance(self.architecture, type) and ":" not in str(self.architecture):
            check_name("architecture", self.architecture, [*ARCHITECTURES, "a subclass of tsh.Bridge", "module:name"])
        if self.anchoring and (self.anchoring.tile_seconds or not self.reader):
            raise InputError("To teach your own encoder, start from flamingo-anchored or itformer-anchored, untiled.")
        return self


def _tag(encoder: Any) -> str:
    name = encoder.get("architecture") if isinstance(encoder, dict) else getattr(encoder, "architecture", None)
    return name if isinstance(name, str) and name in ARCHITECTURES else "own"


Encoder = Annotated[
    Annotated[FlamingoShape, Tag("flamingo")]
    | Annotated[ITFormerShape, Tag("itformer")]
    | Annotated[EventShape, Tag("events")]
    | Annotated[OwnEncoder, Tag("own")],
    Discriminator(_tag),
]


class Training(Optimization):
    checkpointing: bool
    samples: PositiveInt  # a cell, at most
    long_samples: PositiveInt
    val_samples: PositiveInt
    batch: PositiveInt
    batch_seconds: PositiveFloat  # of signal; makes batches of long samples smaller
    init: str | None  # a checkpoint of ours to start from
    drills: Annotated[float, Field(ge=0, le=1)] = 0  # the share of samples that get a further question


class Scoring(Strict):
    long_samples: PositiveInt
    batch: PositiveInt
    batch_seconds: PositiveFloat
    new_tokens: Size


class ModelConfig(Trainable):
    encoder: Encoder
    backbone: str  # a Hub id, a folder or BUILTIN
    tuning: Literal["frozen", "lora", "tuned"]
    train_embeddings: bool
    lora_rank: Size
    timeline: Literal["none", "tagged", "untagged"]
    precision: Literal["fp32", "bf16", "fp16"]
    longest: PositiveFloat  # seconds; longer cells are outside the profile's budget
    training: Training
    scoring: Scoring
    terse: bool = False  # the built-in model writes shorter rationales, with times to a hundredth of the window

    @property
    def reads_events(self) -> bool:
        return isinstance(self.encoder, EventShape)

    @property
    def trainer(self) -> str:  # type: ignore[override]
        usual = "tsh.models.language.training:train"
        return "tsh.models.language.events.training:train" if self.reads_events else usual

    @property
    def loader(self) -> str:  # type: ignore[override]
        usual = "tsh.models.language.model:load_language_model"
        return "tsh.models.language.events.model:load_reader" if self.reads_events else usual

    @property
    def anchoring(self) -> Anchoring | None:
        return self.encoder.anchoring

    @property
    def architecture(self) -> Any:
        """The encoder's class, or `module:name` of it."""
        return (ANCHORED if self.anchoring else ARCHITECTURES).get(self.encoder.architecture, self.encoder.architecture)

    @property
    def classes(self) -> list[Any]:
        """`architecture`, and then the class of ours that reads it, if it is a user's and is anchored."""
        reader = getattr(self.encoder, "reader", None) if self.anchoring else None
        return [self.architecture, *([ANCHORED[reader.architecture]] if reader else [])]

    def changed(self, **changes: Any) -> Self:
        """An anchored model stays so when it is given a user's encoder."""
        encoder: Any = changes.get("encoder")
        own = isinstance(encoder, dict) and _tag({"architecture": self.encoder.architecture} | encoder) == "own"
        if own and (unused := {*(encoder.get("anchoring") or ())} & {"frames", "statistics", "convolutions"}):
            raise InputError(f"anchoring.{min(unused)} is for our encoder, and has no effect on yours. Leave it out.")
        if self.anchoring and own and "architecture" in encoder:
            reader = getattr(self.encoder, "reader", self.encoder).model_dump(exclude={"anchoring"})
            kept = {"architecture": encoder["architecture"], "anchoring": dict(self.anchoring), "reader": reader}
            changes["encoder"] = merged(kept, encoder)
        return super().changed(**changes)


def batch_size(limits: Training | Scoring, seconds: float) -> int:
    return max(1, min(limits.batch, int(limits.batch_seconds / seconds)))
