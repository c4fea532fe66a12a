"""A Mamba block in plain operators, which run on a CPU and export to ONNX."""

import math
from importlib.util import find_spec

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus


class Mamba(nn.Module):
    """Has the parameters of `mamba_ssm.Mamba`, under the same names.

    The scan is written out for all pairs of steps at once, which suits short sequences only.
    """

    def __init__(self, d_model: int, d_state: int = 16, d_conv: int = 4, expand: int = 2) -> None:
        super().__init__()
        inner, rank = expand * d_model, math.ceil(d_model / 16)
        self.parts = (rank, d_state, d_state)
        self.in_proj = nn.Linear(d_model, 2 * inner, bias=False)
        self.conv1d = nn.Conv1d(inner, inner, d_conv, groups=inner, padding=d_conv - 1)
        self.x_proj = nn.Linear(inner, rank + 2 * d_state, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        first_steps = torch.empty(inner).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.dt_proj.bias = nn.Parameter(first_steps.expm1().log())
        self.A_log = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, d_model, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        length = sequence.shape[1]
        x, gate = self.in_proj(sequence).chunk(2, dim=-1)
        u = silu(self.conv1d(x.transpose(1, 2))[..., :length].transpose(1, 2))
        delta, b, c = self.x_proj(u).split(self.parts, dim=-1)
        delta = softplus(self.dt_proj(delta))
        # One row for each step and each step up to it: what the earlier one leaves in the later.
        later, earlier = zip(*((t, s) for t in range(length) for s in range(t + 1)), strict=True)
        to_step = u.new_tensor([[t == step for t in later] for step in range(length)])
        between = u.new_tensor(
            [[s < k <= t for k in range(length)] for t, s in zip(later, earlier, strict=True)]
        )
        kept = ((between @ delta)[..., None] * -self.A_log.exp()).exp()
        passed = (kept @ (c[:, later] * b[:, earlier])[..., None])[..., 0] * (delta * u)[:, earlier]
        return self.out_proj((to_step @ passed + self.D * u) * silu(gate))


def mamba_block(d_model: int, d_state: int, fused: bool) -> nn.Module:
    """`fused` takes mamba_ssm's CUDA kernel if it is installed. The weights are interchangeable."""
    if fused and find_spec("mamba_ssm"):
        import mamba_ssm

        return mamba_ssm.Mamba(d_model, d_state=d_state)
    return Mamba(d_model, d_state)
