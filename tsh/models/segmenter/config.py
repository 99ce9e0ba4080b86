"""The settings of the segmenter and the scanner. Values live in the profiles."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from tsh.models.config import Share, Size, Trainable


class SegmenterConfig(Trainable):
    trainer = "tsh.models.segmenter.training:train"
    loader = "tsh.models.segmenter.scanner:load_segmenter"
    frames: Annotated[int, Field(gt=0, le=4096, multiple_of=16)]  # labelled in each window, whatever its length
    width: Annotated[int, Field(gt=0, le=2048, multiple_of=4)]
    steps: Size
    batch: Size
    learning_rate: PositiveFloat
    weight_decay: Share


class ScannerConfig(SegmenterConfig):
    tile_seconds: PositiveFloat  # the stretch that gets `frames`
    presets: list[Literal["paper", "hardened"]] = []  # beside the benchmark's own: it draws as many samples of each
    namer: bool = False  # whether a second network names each likely needle, from its raw rows
