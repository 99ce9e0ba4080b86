"""The base class of every encoder, ours and a user's."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tsh._errors import InputError
from tsh._files import progress
from tsh.models.devices import device
from tsh.models.language.examples import training_rows


class Bridge(nn.Module):
    """An encoder, which carries signals into a language model. Subclass it to add your own.

    It is built as `cls(text_width, channels, **settings)`. `forward(signals, question, question_mask)` gets a list of
    (n, channels) tensors, the question's embeddings (batch, tokens, text_width) and which of those are real. It
    returns (batch, prefix, text_width): tokens that the language model reads between the question and its reply.

    A submodule with no trainable parameter stays in eval mode, and out of the checkpoint. Call it in `measure_once`.
    """

    prefix = 0
    checkpointing = False
    _frozen: Mapping[str, nn.Module] = {}  # by name
    _rebuilt: Mapping[str, str] = {}  # the checksums of their tensors, as the constructor gives them

    def measure_once(self, signal: Tensor) -> Tensor:
        """What never learns. It runs once for each sample, and its result takes the signal's place in `signals`."""
        return signal

    def encode_stretches(self, signals: Sequence[Tensor]) -> Tensor:
        """(batch, prefix, text_width): a vector for each of `prefix` equal stretches of the window, in order.

        An anchored model uses this in place of `forward`: it teaches it from timelines, freezes it, and reads it.
        """
        raise InputError(f"{type(self).__name__} must define forward or encode_stretches.")

    def forward(self, signals: Any, question: Tensor, question_mask: Tensor) -> Tensor:
        return self.encode_stretches(signals)

    def attach(self, decoder_layers: Sequence[nn.Module]) -> None:
        """Called once. An encoder that enters inside the language model, as Flamingo does, hooks its layers here."""

    def learn_words(self, embeddings: Mapping[str, Tensor]) -> None:
        """Called once by the built-in language model, with its embedding of each word."""

    def prepare(self, config: Any, bench: Any, folder: Path, seed: int, callbacks: Sequence[Any]) -> Callable | None:
        """Called before training. It may return a function from a batch's ids to a stand-in for its `signals`."""
        if not defines(self, "measure_once"):
            return None
        self.eval().to(device())
        ids = progress(training_rows(bench, config).id, desc="Measuring")
        kept = {sample_id: measured(self, bench[sample_id].signal) for sample_id in ids}
        return lambda ids: [kept[sample_id].clone() for sample_id in ids]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen.values():
            part.eval()
        return self

    def run(self, layer: nn.Module, *inputs: Tensor) -> Tensor:
        if self.checkpointing and self.training:
            return checkpoint(layer, *inputs, use_reentrant=False)
        return layer(*inputs)


def defines(bridge: Bridge, method: str) -> bool:
    return getattr(type(bridge), method) is not getattr(Bridge, method)


def measured(bridge: Bridge, signal: np.ndarray) -> Tensor:
    """`measure_once`, on the bridge's device. Its result waits in main memory."""
    if not defines(bridge, "measure_once"):
        return torch.from_numpy(signal)
    result = bridge.measure_once(torch.from_numpy(signal).to(next(bridge.parameters(), torch.empty(0)).device))
    if not isinstance(result, Tensor) or result.requires_grad:
        name = type(bridge).__name__
        raise InputError(f"{name}.measure_once must return one tensor, and use no trainable parameter. Freeze those.")
    return result.cpu()
