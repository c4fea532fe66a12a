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
        steps, taps = range(sequence.shape[1]), self.conv1d.kernel_size[0]
        # Everything along time is a product with a fixed matrix, which is what runs fastest at this
        # size. These have a row for each step and each step up to it.
        pairs = [(t, s) for t in steps for s in steps if s <= t]
        later = sequence.new_tensor([[k == t for k in steps] for t, _ in pairs])
        earlier = sequence.new_tensor([[k == s for k in steps] for _, s in pairs])
        between = sequence.new_tensor([[s < k <= t for k in steps] for t, s in pairs])
        tap = sequence.new_tensor([[t - s == taps - 1 - k for k in range(taps)] for t, s in pairs])

        x, gate = self.in_proj(sequence).chunk(2, dim=-1)
        u = silu(later.T @ (earlier @ x * (tap @ self.conv1d.weight[:, 0].T)) + self.conv1d.bias)
        delta, b, c = self.x_proj(u).split(self.parts, dim=-1)
        delta = softplus(self.dt_proj(delta))
        kept = ((between @ delta)[:, :, None] * -self.A_log.exp().T).exp()
        passed = (((later @ c) * (earlier @ b))[:, :, None] @ kept)[:, :, 0] * (
            earlier @ (delta * u)
        )
        return self.out_proj((later.T @ passed + self.D * u) * silu(gate))


def mamba_block(d_model: int, d_state: int, fused: bool) -> nn.Module:
    """`fused` takes mamba_ssm's CUDA kernel if it is installed. The weights are interchangeable."""
    if fused and find_spec("mamba_ssm"):
        import mamba_ssm

        return mamba_ssm.Mamba(d_model, d_state=d_state)
    return Mamba(d_model, d_state)
