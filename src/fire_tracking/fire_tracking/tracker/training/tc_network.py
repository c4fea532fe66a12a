"""The temporal correlation network of section 2.3.1."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from fire_tracking.tracker.table import MEMORY_WIDTH
from fire_tracking.tracker.tc import BOX_FEATURES, STEP_FEATURES
from fire_tracking.tracker.training.mamba import mamba_block

DEPTH, WIDTH, STATE = 6, 16, 4


class CosineEmbedding(nn.Module):
    """The paper's cosine position encoding, then a linear layer."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(3 * features, width)

    def forward(self, values: Tensor) -> Tensor:
        return self.linear(torch.cat([values, values.cos(), (2 * values).sin()], dim=-1))


class BiMamba(nn.Module):
    """Equation 1, with the norms and feed-forward layer that it leaves out."""

    def __init__(self, fused: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.onward, self.backward = (mamba_block(WIDTH, STATE, fused) for _ in range(2))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, steps: Tensor) -> Tensor:
        normed = self.norm(steps)
        steps = steps + self.onward(normed) + self.backward(normed.flip(1)).flip(1)
        return steps + self.feed_forward(steps)


class OneStepSsm(nn.Module):
    """Equations 4 to 6: the encoded history steers one step onward from the last position."""

    def __init__(self) -> None:
        super().__init__()
        self.position = CosineEmbedding(STEP_FEATURES, 2 * MEMORY_WIDTH)
        self.steering = nn.Linear(2 * WIDTH, MEMORY_WIDTH + 2 * STATE)
        self.state = nn.Linear(2 * WIDTH, MEMORY_WIDTH * STATE)
        self.A_log = nn.Parameter(torch.arange(1.0, STATE + 1).log().repeat(MEMORY_WIDTH, 1) - 2)

    def forward(self, encoded: Tensor, last_step: Tensor) -> Tensor:
        summary = torch.cat([encoded[:, -1], encoded.mean(1)], dim=-1)
        position, residual = self.position(last_step).chunk(2, dim=-1)
        delta, b, c = self.steering(summary).split([MEMORY_WIDTH, STATE, STATE], dim=-1)
        delta = softplus(delta)[..., None]
        state = self.state(summary).unflatten(1, (MEMORY_WIDTH, STATE))
        state = (-delta * self.A_log.exp()).exp() * state + delta * b[:, None] * position[..., None]
        return (state @ (1 + c[..., None]))[..., 0] * silu(1 + residual)


class TcNetwork(nn.Module):
    """Two halves, so that a track is encoded once and then compared with many boxes."""

    def __init__(self, fused: bool = False) -> None:
        super().__init__()
        layers = (BiMamba(fused) for _ in range(DEPTH))
        self.encoder = nn.Sequential(
            CosineEmbedding(STEP_FEATURES, WIDTH), *layers, nn.LayerNorm(WIDTH)
        )
        self.one_step = OneStepSsm()
        self.box = CosineEmbedding(BOX_FEATURES, MEMORY_WIDTH)
        self.gate = nn.GRUCell(MEMORY_WIDTH, MEMORY_WIDTH)
        self.classifier = nn.Sequential(
            nn.Linear(MEMORY_WIDTH, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def encode(self, history: Tensor) -> Tensor:
        return self.one_step(self.encoder(history), history[:, -1])

    def logits(self, memory: Tensor, box_features: Tensor) -> Tensor:
        """Equation 7."""
        box = self.box(box_features)
        gate = (1 + self.gate(box, memory).clamp(-1, 1)) / 2
        return self.classifier(gate * memory + (1 - gate) * box)[:, 0]

    def forward(self, history: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        memory, box_features = pairs.split([MEMORY_WIDTH, BOX_FEATURES], dim=1)
        return self.encode(history), self.logits(memory, box_features).sigmoid()
