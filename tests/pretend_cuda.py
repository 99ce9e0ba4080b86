"""A CPU that pretends to be one CUDA card, and fails as a card does when a tensor is on the wrong device.

It shows nothing of speed, memory or a card's own kernels. Only the calling thread's forward passes are checked.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from accelerate.state import AcceleratorState, PartialState
from torch import Tensor
from torch.overrides import TorchFunctionMode

CARD = torch.device("cuda:0")
_ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as", "reshape_as"}
_NEVER_CAST = {"cat", "stack"}  # by CUDA's autocast. The CPU's takes them, and refuses fp16 inputs under bf16.
_CUDA: dict[str, Callable] = {
    "is_available": lambda: True,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "get_device_name": lambda *_: "pretend",
    "get_device_capability": lambda *_: (9, 0),
    "get_device_properties": lambda *_: SimpleNamespace(major=9, minor=0),
    "get_arch_list": lambda: ["sm_90"],
    "is_bf16_supported": lambda *_, **__: True,
    "is_current_stream_capturing": lambda: False,
    "set_device": lambda *_: None,
    "synchronize": lambda *_: None,
    "get_rng_state": lambda *_: torch.get_rng_state(),
    "set_rng_state": lambda *_: None,
    "random.get_rng_state": lambda *_: torch.get_rng_state(),
    "random.set_rng_state": lambda *_: None,
}


@contextmanager
def pretend_cuda() -> Iterator[None]:
    start_autocast = torch.autocast.__init__

    def autocast(self: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
        start_autocast(self, "cpu", *args, **kwargs)

    with ExitStack() as stack:
        for name, answer in _CUDA.items():
            stack.enter_context(patch(f"torch.cuda.{name}", answer))
        stack.enter_context(patch.object(torch.autocast, "__init__", autocast))
        stack.enter_context(patch.object(PartialState, "default_device", CARD))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "'pin_memory' argument")
        stack.callback(AcceleratorState._reset_state, reset_partial_state=True)  # it remembers the device
        with _Card():
            yield


class _Card(TorchFunctionMode):
    """The mark is on a tensor's storage, so that views and parameters share it."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        if name == "__get__" and _on_card(args[0]):
            answers = {"device": CARD, "is_cuda": True, "is_cpu": False}
            if (attribute := getattr(func.__self__, "__name__", None)) in answers:
                return answers[attribute]
        if name in ("to", "cpu", "cuda", "type_as"):
            return _moved(name, *args, **kwargs)
        given = list(_tensors([args, kwargs]))
        if name != "_parse_to" and kwargs.get("device") is not None:
            to_card = _is_card(kwargs["device"])
            result = func(*args, **kwargs | ({"device": "cpu"} if to_card else {}))
            return _placed(result, to_card, given)
        if not any(map(_on_card, given)) or name in _ACROSS_DEVICES:
            return func(*args, **kwargs)
        _check(name, args, given)
        with torch.autocast("cpu", enabled=False) if name in _NEVER_CAST else nullcontext():
            result = func(*args, **kwargs)
        for tensor in _tensors(result):
            if not any(tensor is other for other in given):
                _mark(tensor)
        return result


def _check(name: str, args: tuple, given: list[Tensor]) -> None:
    """For a call with some tensor on the card. CUDA takes scalars and indices from the host, and nothing else."""
    if name in ("numpy", "__array__"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
    if name == "__setitem__":
        mixed = not _on_card(args[0]) and any(map(_on_card, _tensors(args[1])))
    elif name == "__getitem__":
        mixed = not _on_card(args[0])
    else:
        mixed = any(tensor.ndim and not _on_card(tensor) for tensor in given)
    if mixed:
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} found cuda:0 and cpu.")


def _moved(name: str, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
    if name in ("cpu", "cuda"):
        return _placed(tensor, name == "cuda", [tensor])
    if args and isinstance(args[0], Tensor):
        return _placed(tensor.to(args[0].dtype, copy=copy), _on_card(args[0]), [tensor])
    device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    to_card = _on_card(tensor) if device is None else _is_card(device)
    return _placed(tensor.to(None if to_card else device, dtype, copy=copy), to_card, [tensor])


def _placed(result: Any, on_card: bool, sources: list[Tensor]) -> Any:
    """A move to another device is a copy."""
    if not isinstance(result, Tensor):
        return result
    if any(_on_card(s) != on_card and s.untyped_storage() is result.untyped_storage() for s in sources):
        result = result.clone()
    return _mark(result) if on_card else result


def _mark(tensor: Tensor) -> Tensor:
    tensor.untyped_storage().on_card = True  # type: ignore[attr-defined]
    return tensor


def _on_card(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and hasattr(tensor.untyped_storage(), "on_card")


def _is_card(device: Any) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)
