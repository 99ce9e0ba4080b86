"""The optimiser that lets small networks learn in minutes."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MUON_SHARE = 0.6  # of AdamW's learning rate


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for the weights of linear and convolutional layers, and AdamW for the rest.

    torch.optim.Muon takes matrices alone and works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, model: nn.Module, lr: float, weight_decay: float) -> None:
        tables = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding)}
        linear = {id(module.weight) for module in model.modules() if isinstance(module, nn.Linear | nn.Conv1d)}
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in trained if id(p) not in linear - tables], "weight_decay": 0.0},
            {"params": [p for p in trained if id(p) in linear - tables], "lr": lr * _MUON_SHARE},
        ]
        super().__init__(groups, lr, betas=(0.9, 0.98), weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[1]
        by_shape = defaultdict(list)
        for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
            state = self.state[matrix]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
            nesterov = matrix.grad.add(state["momentum"].mul_(0.9).add_(matrix.grad), alpha=0.9)
            by_shape[matrix.flatten(1).shape].append((matrix, nesterov.flatten(1)))
            matrix.grad = None  # so that AdamW passes over it
        for (rows, columns), members in by_shape.items():
            updates = _orthogonalize(torch.stack([update for _, update in members]))
            for (matrix, _), update in zip(members, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update.reshape(matrix.shape), alpha=-group["lr"] * max(1, rows / columns) ** 0.5)
        return super().step(closure)


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
