"""The second look's network."""

from torch import Tensor, cat, nn

from fire_perception.models.backbones import convnext
from fire_perception.models.layers import Normaliser
from fire_perception.observation import Kind


class CropClassifier(nn.Module):
    """Takes BGR bytes, shaped (batch, 96, 96, 3). Gives the log odds of each kind."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.normalised, self.backbone = Normaliser(), convnext(pretrained)
        self.width = 2 * self.backbone.num_features
        self.norm, self.kinds = nn.LayerNorm(self.width), nn.Linear(self.width, len(Kind))

    def features(self, crops_bgr: Tensor) -> Tensor:
        """Of the middle, where the thing in question lies, and of the whole."""
        grid = self.backbone.forward_features(self.normalised(crops_bgr))
        return self.norm(cat([grid[:, :, 1, 1], grid.mean((2, 3))], dim=1))

    def forward(self, crops_bgr: Tensor) -> Tensor:
        return self.kinds(self.features(crops_bgr))
