"""A time-series language model: any causal language model, and a bridge that brings it the signal."""

import inspect
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils import logging

from tsh._errors import InputError
from tsh._imports import import_named, name_of
from tsh.models.language.bridge import Bridge, defines, measured
from tsh.models.language.builtin import builtin_model
from tsh.models.language.config import ModelConfig, OwnEncoder
from tsh.models.language.frozen import Checkpointed, with_frozen_parts
from tsh.models.language.text import STEPS, CompactText, PretrainedText, Text, Tokens

_IGNORED = -100
_PLACE_WEIGHT = 0.4  # in the loss of terse text: a place is often off by one, and that noise would drown the verdicts


class SeriesLM(Checkpointed):
    word_weights: Tensor | None

    def __init__(self, config: ModelConfig, lm: Any, text: Text, channels: int = 3) -> None:
        super().__init__()
        self.settings, self.lm, self.text = config, lm, text
        lm.requires_grad_(config.tuning == "tuned")
        if config.tuning == "lora":
            from peft import LoraConfig, inject_adapter_in_model  # slow to import

            rank = config.lora_rank
            inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"), lm)
        if config.train_embeddings:
            lm.get_input_embeddings().requires_grad_(True)
        self.bridge = build_bridge(config, lm.get_input_embeddings().embedding_dim, channels)
        self.bridge.attach(_decoder_layers(lm))
        weights = None
        if isinstance(text, CompactText):
            places = text.number_families()[0][:STEPS]
            embeddings = lm.get_input_embeddings().weight.detach()
            self.bridge.learn_words(dict(zip(text.vocabulary, embeddings, strict=False)))
            if text.terse:
                weights = torch.ones(len(text.vocabulary)).index_fill(0, torch.tensor(places), _PLACE_WEIGHT)
        self.register_buffer("word_weights", weights, persistent=False)
        # A backbone's own sampling settings and penalties would change what greedy means.
        lm.generation_config = GenerationConfig(do_sample=False, eos_token_id=text.end, pad_token_id=text.end)

    def batch(self, tokens: Sequence[Tokens], signals: Sequence[np.ndarray]) -> dict[str, Any]:
        """Inputs of `forward` if the tokens have targets, padded on the right; else of `generate`."""
        side = "right" if tokens[0].target else "left"

        def padded(rows: list[list], value: float, side: str = side) -> Tensor:
            return pad_sequence([torch.tensor(row) for row in rows], True, value, side)

        # The prefix's places are marked -1 until the bridge fills them.
        prompts = [t.before + [-1] * self.bridge.prefix + t.after for t in tokens]
        rows = [prompt + t.target for prompt, t in zip(prompts, tokens, strict=True)]
        inputs = {
            "ids": padded(rows, self.text.end),
            "question": padded([t.question for t in tokens], -1, "right"),
            "signals": [measured(self.bridge, signal) for signal in signals],
        }
        if side == "left":
            return inputs | {"mask": padded([[1] * len(row) for row in rows], 0)}
        labels = [[_IGNORED] * len(prompt) + t.target for prompt, t in zip(prompts, tokens, strict=True)]
        return inputs | {"labels": padded(labels, _IGNORED)[:, min(map(len, prompts)) :]}

    def forward(self, ids: Tensor, question: Tensor, signals: list[Tensor], labels: Tensor) -> dict[str, Tensor]:
        """`labels` are those of the last columns of `ids`. Padding comes last, so no real token sees it."""
        embeddings = self._embed(ids, question, signals)[:, :-1]
        logits = self.lm(inputs_embeds=embeddings, use_cache=False, logits_to_keep=labels.shape[1]).logits
        logits = logits[:, -labels.shape[1] :]
        loss = F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), self.word_weights)
        return {"loss": loss, "logits": logits}

    @torch.no_grad()
    def generate(
        self, ids: Tensor, question: Tensor, signals: list[Tensor], mask: Tensor, **options: Any
    ) -> list[list[int]]:
        embeddings = self._embed(ids, question, signals)
        return self.lm.generate(inputs_embeds=embeddings, attention_mask=mask, **options).tolist()

    def activation_checkpointing_enable(self) -> None:
        self.bridge.checkpointing = True
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # transformers 5.17 has no other name
            self.lm.gradient_checkpointing_enable()

    def tensors(self) -> dict[str, Tensor]:
        """All that the backbone's name cannot bring back."""
        everything = isinstance(self.text, CompactText)
        kept = [(name, p) for name, p in self.named_parameters() if p.requires_grad or everything]
        return dict([*kept, *self.bridge.named_parameters("bridge"), *self.bridge.named_buffers("bridge")])

    def embed_words(self, words: Sequence[str]) -> Tensor:
        """For each, the mean embedding of its tokens."""
        table = self.lm.get_input_embeddings()
        ids = pad_sequence([torch.tensor(self.text.ids_of(word)) for word in words], True, -1).to(table.weight.device)
        return (table(ids.clamp(min=0)) * (ids >= 0)[..., None]).sum(dim=1) / (ids >= 0).sum(dim=1, keepdim=True)

    def _embed(self, ids: Tensor, question: Tensor, signals: list[Tensor]) -> Tensor:
        table = self.lm.get_input_embeddings()
        prefix = self.bridge(signals, table(question.clamp(min=0)), question >= 0)
        wanted, given = (len(signals), self.bridge.prefix, table.embedding_dim), getattr(prefix, "shape", None)
        if given != wanted and not self.settings.reads_events:  # its number varies
            raise InputError(
                f"{type(self.bridge).__name__}.forward must return a tensor of shape (batch, prefix, text_width) = "
                f"{wanted}, and it returned {type(prefix).__name__ if given is None else f'the shape {tuple(given)}'}."
            )
        embeddings = table(ids.clamp(min=0))
        if not prefix.numel():
            return embeddings
        return embeddings.masked_scatter(ids[..., None] < 0, prefix.to(embeddings.dtype))


def build_bridge(config: ModelConfig, text_width: int, channels: int) -> Bridge:
    shape = config.encoder
    if not isinstance(shape, OwnEncoder):
        return import_named(config.architecture)(text_width, channels, **dict(shape))
    if not (shape.anchoring and shape.reader):
        return _own_bridge(shape, text_width, channels)
    own, settings = _own_bridge(shape, shape.reader.width, channels), dict(shape.reader, anchoring=shape.anchoring)
    return import_named(config.classes[1])(text_width, channels, own, **settings)


def _own_bridge(shape: OwnEncoder, text_width: int, channels: int) -> Bridge:
    cls = import_named(shape.architecture) if isinstance(shape.architecture, str) else shape.architecture
    if not (isinstance(cls, type) and issubclass(cls, Bridge)):
        raise InputError(f"The architecture {name_of(shape.architecture)} must be a subclass of tsh.Bridge.")
    settings = shape.model_extra or {}
    try:
        inspect.signature(cls).bind(text_width, channels, **settings)
    except TypeError as error:
        raise InputError(f"{cls.__name__}(text_width, channels, **{settings}) cannot be built: {error}.") from None
    bridge = with_frozen_parts(partial(cls, text_width, channels, **settings))
    if shape.anchoring and not defines(bridge, "encode_stretches"):
        raise InputError(
            f"{cls.__name__} cannot be taught from timelines. Define its method encode_stretches(signals), which "
            "gives a vector for each stretch of the window; or start from a model that is not anchored."
        )
    if not bridge.prefix and (shape.anchoring or not defines(bridge, "attach")):
        raise InputError(f"Set {cls.__name__}.prefix to the number of vectors that it returns for a sample.")
    return bridge


def build_network(config: ModelConfig, compact: CompactText | None, channels: int = 3, stored: Any = None) -> SeriesLM:
    """Around the built-in model if given its language, else around the pretrained backbone."""
    lm, tokenizer = (builtin_model(compact), None) if compact else load_backbone(config.backbone)
    network = SeriesLM(config, lm, compact or PretrainedText(tokenizer), channels)
    if config.reads_events:
        network.bridge.meet(stored, network.embed_words)  # type: ignore[operator]
    return network


def load_backbone(backbone: str, **options: Any) -> tuple[Any, Any]:
    """Its model and its tokenizer."""
    logging.disable_progress_bar()
    # Kernels would be fetched from the Hub at the first step on a GPU: code that no lock file records.
    options |= {"dtype": torch.float32, "use_safetensors": True, "use_kernels": False}
    try:
        return AutoModelForCausalLM.from_pretrained(backbone, **options), AutoTokenizer.from_pretrained(backbone)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the backbone {backbone} ({str(error).splitlines()[0]}). If it is gated, accept its licence "
            f"and set HF_TOKEN. With no network here, run `hf download {backbone}` where there is one. "
            "Or set `backbone` to another id, or to a folder with safetensors weights."
        ) from error


def out_of_memory(error: BaseException) -> bool:
    signs = "can't allocate memory", "error: out of memory", "_ALLOC_FAILED"  # of the CPU, the driver and cuBLAS
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in signs)


def _decoder_layers(lm: Any) -> list[nn.Module]:
    count = lm.config.get_text_config().num_hidden_layers
    return list(next(m for m in lm.modules() if isinstance(m, nn.ModuleList) and len(m) == count))
