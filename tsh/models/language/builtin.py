"""A language model small enough to learn the tasks on a CPU in minutes."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaForCausalLM

from tsh.models.language.text import CompactText

_WIDTH, _LAYERS, _HEADS, _THETA = 96, 3, 4, 10_000.0
_HEAD = _WIDTH // _HEADS
# How many tokens back each head starts by looking; None for a head that looks for equal tokens.
_LOOKS_BACK = ((None, 1, 2, 4), (None, None, 1, 3), (None, None, None, 1))


def builtin_model(text: CompactText) -> Any:
    """A stock Llama. From a plain start it stays at chance for longer than a CPU run lasts."""
    config = LlamaConfig(
        vocab_size=len(text.vocabulary),
        hidden_size=_WIDTH,
        intermediate_size=2 * _WIDTH,
        num_hidden_layers=_LAYERS,
        num_attention_heads=_HEADS,
        attention_bias=True,
        tie_word_embeddings=True,
        rope_parameters={"rope_type": "default", "rope_theta": _THETA},
        max_position_embeddings=8192,
        initializer_range=0.05,
        bos_token_id=None,
        eos_token_id=text.end,
    )
    model = LlamaForCausalLM(config)
    with torch.no_grad():
        _start_embeddings(model.model.embed_tokens.weight, text.number_families())
        model.model.norm.weight.fill_(0.25)
        for layer, looks in zip(model.model.layers, _LOOKS_BACK, strict=True):
            _start_attention(layer.self_attn, looks)
    return model


def _start_embeddings(table: Tensor, families: list[list[int]]) -> None:
    """Numbers of one kind share a direction, and near values get near embeddings."""
    table.normal_(std=0.5)
    for ids in families:
        angles = torch.arange(len(ids))[:, None] * torch.logspace(0, -1.8, 8)
        waves = torch.cat([angles.sin(), angles.cos()], dim=1) @ torch.randn(16, _WIDTH) / 8**0.5
        table[ids] = 0.6 * table[ids] + 0.33 * waves + 0.22 * torch.randn(_WIDTH)


def _start_attention(attention: Any, looks: tuple[int | None, ...]) -> None:
    """Each head copies what it attends to: an equal token, or the one a fixed way back."""
    nn.init.orthogonal_(attention.v_proj.weight)
    attention.o_proj.weight.copy_(attention.v_proj.weight.T / 2)
    # RoPE turns dimensions i and i + half together; the later pairs barely turn, so can carry content.
    pairs = _HEAD // 2
    rates = _THETA ** -(torch.arange(pairs) / pairs)
    query, key = (p.weight.view(_HEADS, 2, pairs, _WIDTH) for p in (attention.q_proj, attention.k_proj))
    query_bias, key_bias = (p.bias.view(_HEADS, 2, pairs) for p in (attention.q_proj, attention.k_proj))
    for head, back in enumerate(looks):
        query[head] *= 0.3
        key[head] *= 0.3
        if back is None:
            match = nn.init.orthogonal_(torch.empty(pairs, _WIDTH), gain=1.4).view(2, pairs // 2, _WIDTH)
            query[head, :, pairs // 2 :] = key[head, :, pairs // 2 :] = match
        else:
            query_bias[head, 0, :4] = 4
            key_bias[head, :, :4] = 4 * torch.stack([(rates[:4] * back).cos(), (rates[:4] * back).sin()])
