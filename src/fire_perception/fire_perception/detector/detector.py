"""The detection stage: a frame in, an observation out."""

from dataclasses import replace

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Pixels
from fire_perception.detector import closer
from fire_perception.detector.backends.interface import Backend
from fire_perception.detector.decode import Codec, averaged, demoted, suppressed
from fire_perception.detector.model_info import ModelInfo
from fire_perception.detector.sight import sight_of
from fire_perception.detector.tiles import OVERLAP_PX, TileScan
from fire_perception.frame import Frame, Picture, Size, size_of
from fire_perception.masks import ColourMask, FlameMask, LearntMask
from fire_perception.observation import Detections, Kind, Observation, Sight
from fire_perception.second_look.crops import FrameCrops
from fire_perception.settings import DetectorSettings

# Full resolution adds nothing to a frame that the network already sees nearly whole.
TILING_FROM_REDUCTION, SPECKS_FROM_REDUCTION = 1.5, 2.5
WATCHED_SCORE, SURE_SCORE = 0.3, 0.6
# In the reduced picture. The whole view judges anything larger better, having its surroundings.
MAX_SPECK_PX = 7
# Colour finds something warm in nearly any box, so weaker ones give no mask.
COLOUR_MASK_SCORE = 0.3
MIN_AREA_PX = 0.01


class Detector:
    """Without tiles no frame affects another, and several threads may call it at once."""

    def __init__(self, info: ModelInfo, backend: Backend, settings: DetectorSettings) -> None:
        self.info, self.backend, self.settings = info, backend, settings
        self.codec = Codec(info, settings.min_score)
        self.scan = TileScan(settings.tiles_per_frame)
        self._sheet_prepared = False

    def __str__(self) -> str:
        return f"{self.info.architecture} ({self.info.precision}) on {self.backend.name}"

    def observe(self, frame: Frame) -> Observation:
        source_wh = frame.picture.size_wh
        input_wh, image_wh = self.info.sizes_for(source_wh)
        image = frame.picture.bgr(image_wh)
        found, saturated, cells = self._search(image, input_wh)
        extent = np.divide(size_of(image), self.info.strides[0])
        learnt = None if cells is None else LearntMask(cells, tuple(extent))
        scale_xy = np.divide(source_wh, size_of(image))
        found = replace(found, xyxy_px=found.xyxy_px * np.tile(scale_xy, 2))
        # Other exporters' models take one size of input only.
        closely = self.settings.closer_search and self.info.layout == "firetrack"
        if closely and scale_xy[0] >= SPECKS_FROM_REDUCTION:
            found = self._with_specks(found, frame.picture, image, input_wh)
        if self.scan.per_frame and scale_xy[0] >= TILING_FROM_REDUCTION:
            found = self._with_tiles(found, frame.picture, input_wh)
        found = replace(found, xyxy_px=boxes.clipped(found.xyxy_px, source_wh).astype(np.float32))
        saturated |= len(found) > self.settings.max_boxes
        found = found[: self.settings.max_boxes]
        return Observation(
            frame.stamp_ns,
            source_wh,
            found,
            image,
            self._sight(image),
            saturated,
            self.info.loose_boxes,
            _flames(found, learnt, source_wh),
            # The second look knows colour pictures only.
            None if self.info.trained_for else FrameCrops(frame.picture, image, found),
        )

    def _search(self, image: Pixels, input_wh: Size) -> tuple[Detections, bool, Floats | None]:
        """The boxes, whether the model had more than it may return, and its mask's cells."""
        outputs = self.backend.infer(self.codec.encode(image, input_wh))
        found, saturated = self._chosen(self.codec.decode(outputs, input_wh), size_of(image))
        return found, saturated, outputs[2][0] if self.info.masks else None

    def _chosen(self, found: Detections, image_wh: Size) -> tuple[Detections, bool]:
        found = replace(found, xyxy_px=boxes.clipped(found.xyxy_px, image_wh))
        found = found[boxes.areas(found.xyxy_px) > MIN_AREA_PX]
        if self.info.best_boxes:
            return found[: self.info.best_boxes], len(found) > self.info.best_boxes
        kept = suppressed(found, self.settings.nms_iou)[: self.settings.max_boxes + 1]
        if self.info.layout != "firetrack":  # It gives the boxes that its maker's tools would.
            return kept, False
        saturated = len(kept) > self.settings.max_boxes
        return averaged(demoted(kept, self.settings.min_score), found), saturated

    def _with_specks(
        self, whole: Detections, picture: Picture, image: Pixels, input_wh: Size
    ) -> Detections:
        speck_px = MAX_SPECK_PX * picture.size_wh[0] / image.shape[1]
        # A speck in a larger flame's box is part of it. A weak box on a speck needs the search.
        larger = boxes.sizes(whole.xyxy_px).max(1) > 2 * speck_px
        known = (whole.kinds == Kind.FIRE) & (
            whole.scores >= np.where(larger, WATCHED_SCORE, SURE_SCORE)
        )
        patches = closer.speck_patches(image, whole.xyxy_px[known], picture.size_wh)
        # A back end prepares each input size on first use, which must not wait for a fire.
        if not len(patches) and self._sheet_prepared:
            return whole
        self._sheet_prepared = True
        found = self._search(closer.sheet_of(picture, patches), closer.SHEET_WH)[0]
        small = boxes.areas(found.xyxy_px) <= speck_px**2
        extra = closer.in_source(found[(found.kinds == Kind.FIRE) & small], patches)
        return self._joined(whole, self._further(extra, whole, input_wh))

    def _with_tiles(self, whole: Detections, picture: Picture, input_wh: Size) -> Detections:
        """Adds the small flames that only full resolution shows."""
        parts = []
        for rect in self.scan.next_tiles(picture.size_wh, input_wh):
            found = self._search(picture.part(rect), input_wh)[0]
            found = replace(found, xyxy_px=found.xyxy_px + np.tile(rect[:2], 2))
            # A box cut by a tile's inner edge is whole in the next tile.
            cut = (np.abs(found.xyxy_px - rect) < 2) & (rect != (0, 0, *picture.size_wh))
            small = boxes.sizes(found.xyxy_px).max(1) <= 2 * OVERLAP_PX
            parts.append(found[(found.kinds == Kind.FIRE) & small & ~cut.any(1)])
        extra = self._further(Detections.joined(parts), whole, input_wh)
        self.scan.watch(extra.xyxy_px[extra.scores >= WATCHED_SCORE])
        return self._joined(whole, extra)

    def _further(self, extra: Detections, whole: Detections, input_wh: Size) -> Detections:
        # Parts of a flame that the whole view has already found are not further flames. A box
        # larger than a tile holds a whole fire, or nothing.
        shared = boxes.intersections(extra.xyxy_px, whole.xyxy_px)
        inside = shared > 0.5 * boxes.areas(extra.xyxy_px)[:, None]
        known = (whole.kinds == Kind.FIRE) & (whole.scores >= extra.scores[:, None].clip(max=0.5))
        known &= boxes.areas(whole.xyxy_px) < np.prod(input_wh)
        return suppressed(extra[~(inside & known).any(1)], self.settings.nms_iou)

    def _joined(self, whole: Detections, extra: Detections) -> Detections:
        return suppressed(Detections.joined([whole, extra]), self.settings.nms_iou)

    def _sight(self, image: Pixels) -> Sight:
        sight = sight_of(image)
        return Sight.CLEAR if sight.name.lower() in self.info.trained_for else sight


def _flames(found: Detections, learnt: LearntMask | None, source_wh: Size) -> FlameMask | None:
    flames = found[found.kinds == Kind.FIRE]
    if not len(flames):
        return None
    sure = flames.scores >= min(COLOUR_MASK_SCORE, float(flames.scores.max()))
    return learnt or ColourMask(flames.xyxy_px[sure] / np.tile(source_wh, 2))
