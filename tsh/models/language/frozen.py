"""The frozen parts of a user's encoder, such as a pretrained network. A checkpoint holds only their checksum."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from tsh._errors import InputError
from tsh._files import digest
from tsh.models.language.bridge import Bridge

CHECKSUM = "frozen_checksum"


def with_frozen_parts(build: Callable[[], Bridge]) -> Bridge:
    """A second copy shows which frozen weights can be built again. Those that are drawn at random must be saved."""
    bridge = build()
    if parts := dict(_frozen_parts(bridge)):
        with torch.random.fork_rng(devices=[]):
            second = build().state_dict()
        inside = tuple(f"{name}." for name in parts)
        bridge._frozen = parts
        bridge._rebuilt = {name: _checksum(tensor) for name, tensor in second.items() if name.startswith(inside)}
    bridge.train()
    return bridge


class Checkpointed(nn.Module):
    """A network whose state has tied weights once, and lacks the frozen ones that it can build again."""

    def tensors(self) -> dict[str, Tensor]:
        return dict([*self.named_parameters(), *self.named_buffers()])

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        state = {name: tensor.detach() for name, tensor in self.tensors().items()}
        left_out = {name: own for name, own in self._rebuilt(state) if own == _checksum(state[name])}
        state = {name: tensor for name, tensor in state.items() if name not in left_out}
        return state | ({CHECKSUM: _as_tensor(left_out)} if left_out else {})

    def load_state_dict(self, state_dict: Any, strict: bool = False, assign: bool = False) -> Any:
        state, own = dict(state_dict), self.tensors()
        if CHECKSUM in state:
            left_out = {name: _checksum(own[name]) for name, _ in self._rebuilt(own) if name not in state}
            if not torch.equal(state.pop(CHECKSUM).cpu(), _as_tensor(left_out)):
                raise InputError(
                    "This checkpoint was trained with other frozen weights than its encoder now has. "
                    "Give the encoder those weights again, or delete the checkpoint and train anew."
                )
            state |= {name: own[name] for name in left_out}
        result = super().load_state_dict(state, strict=False, assign=assign)
        missing, unexpected = sorted(own.keys() - state.keys()), sorted(state.keys() - own.keys())
        return result._replace(missing_keys=missing, unexpected_keys=unexpected)

    def _rebuilt(self, tensors: dict[str, Tensor]) -> Iterator[tuple[str, str]]:
        for owner, bridge in self.named_modules():
            if isinstance(bridge, Bridge):
                named = ((f"{owner}.{name}", checksum) for name, checksum in bridge._rebuilt.items())
                yield from (item for item in named if item[0] in tensors)


def _frozen_parts(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        if {parameter.requires_grad for parameter in child.parameters()} == {False}:
            yield prefix + name, child
        else:
            yield from _frozen_parts(child, f"{prefix}{name}.")


def _checksum(tensor: Tensor) -> str:
    return hashlib.sha256(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data).hexdigest()


def _as_tensor(checksums: dict[str, str]) -> Tensor:
    """Among the weights, it is also checked when a stopped training resumes."""
    return torch.tensor(list(digest(checksums).encode()), dtype=torch.uint8)
