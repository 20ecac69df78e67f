"""The cheapest numbers that a device computes with quickly.

A CPU without bf16 instructions emulates them, dozens of times slower than it multiplies 32-bit floats.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_INT8_MAX = 127
# Keller Jordan's, which torch uses too.
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
_NEWTON_SCHULZ_STEPS = 5
_MOMENTUM = 0.95


def _cpu_has(*instructions: str) -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in instructions)


def fast_float(device: torch.device) -> torch.dtype:
    has_bf16 = device.type == "cuda" or _cpu_has("avx512_bf16", "amx_bf16", "bf16")
    return torch.bfloat16 if has_bf16 else torch.float32


def in_fast_floats(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_float(device) == torch.bfloat16)


def quantise(network: nn.Module, device: torch.device) -> None:
    """Freezes `network` in its cheapest form for reading."""
    network.to(fast_float(device)).requires_grad_(False)
    if device.type == "cpu" and _cpu_has("avx2"):
        for module in list(network.modules()):
            for name, layer in module.named_children():
                if isinstance(layer, nn.Linear):
                    setattr(module, name, _Int8Linear(layer))


class _Int8Linear(nn.Module):
    """A linear layer in 8 bits, at half the cost. Each token has its own scale, so its batch has no say."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._kernels: Any = torch.ops.onednn
        weight, self._bias = layer.weight.float(), layer.bias.detach()
        # Without VNNI, pairs of products are added in 16 bits, which full weights would overflow.
        scales = weight.abs().amax(1) / (_INT8_MAX if _cpu_has("avx512_vnni") else _INT8_MAX // 2)
        packed = self._kernels.qlinear_prepack((weight / scales[:, None]).round().to(torch.int8), None)
        self._weight = packed, scales, torch.zeros(len(scales), dtype=torch.int64)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).to(self._bias.dtype)
        scales = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)) / (_INT8_MAX - 1)
        # The fast kernel takes unsigned bytes, with zero at 128.
        unsigned = (rows / scales).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)
        sums = self._kernels.qlinear_pointwise(
            unsigned, 1.0, 128, *self._weight, None, 1.0, 0, rows.dtype, "none", [], ""
        )
        return sums.mul_(scales).add_(self._bias).view(*inputs.shape[:-1], -1)


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with `match_rms_adamw`, but in `fast_float`: torch's own always works in bf16."""

    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is not None:
                momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
                # This gives an update the size of AdamW's, so that both take one rate (Liu et al. 2025).
                rate = group["lr"] * 0.2 * max(matrix.shape) ** 0.5
                matrix.data.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    _orthogonal(update), alpha=rate
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    """Roughly the nearest orthogonal matrix, by the Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = nn.functional.normalize(matrix.to(fast_float(matrix.device)), dim=(0, 1), eps=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
