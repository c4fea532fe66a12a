"""A fire's flame lines, outline and forecast. Each is worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from fire_perception.boxes import Floats
from fire_tracking.geometry.points import paths
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.mapping import shapes
from fire_tracking.mapping.fire import BurningPoints, Fire, Motion, Spread
from fire_tracking.mapping.line_points import MAX_MISSED_S
from fire_tracking.mapping.spread import DIRECTIONS, Advance

MIN_RADIUS_M = 1.0
# A line is drawn across no wider gap than this, and without shorter branches than this.
MAX_STEP_M, MIN_BRANCH_M = 6.0, 4.0


@dataclass(frozen=True, eq=False)
class Front:
    fire: Fire
    advance: Advance
    settings: GroundSettings
    # The spreading fire that this one lies ahead of, or 0.
    spot_of: int = 0

    @property
    def spread(self) -> Spread:
        return self.advance.spread

    @property
    def head(self) -> Floats | None:
        """The leading flame of a spreading fire."""
        return self.advance.head

    @cached_property
    def lines(self) -> list[BurningPoints]:
        """Points in order along the foot of the flames. Lone flames are one point each."""
        points = self.fire.points
        if not self.fire.is_line:
            points = points[points.last_s > self.fire.last_s - MAX_MISSED_S]
        return [points[rows] for rows in paths(points.positions, MAX_STEP_M, MIN_BRANCH_M)]

    @cached_property
    def flame_line(self) -> shapely.MultiLineString:
        """A lone flame is a stroke as long as its radius."""
        ends = np.array([[-0.5, 0], [0.5, 0]])
        strokes = [
            line.positions[:, :2] + (ends * max(line.radii_m[0], 1) if len(line) == 1 else 0)
            for line in self.lines
        ]
        simple = shapely.MultiLineString(strokes).simplify(
            shapes.SIMPLIFY_M, preserve_topology=False
        )
        return shapely.multilinestrings(shapely.get_parts(simple))

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The ground that burns or has burnt. It may be in several parts."""
        fire, link_m = self.fire, self.settings.link_m
        if fire.burnt is None:
            radii_m = np.maximum(fire.points.radii_m, MIN_RADIUS_M)
            return shapes.discs_outline(fire.points.positions[:, :2], radii_m, 2 * link_m)
        burning = self.flame_line.buffer(MIN_RADIUS_M, quad_segs=2)
        return shapes.closed([burning, *fire.burnt], link_m)

    @cached_property
    def forecast(self) -> shapely.Geometry:
        """The outline after `settings.forecast_s`."""
        ahead_s, rates_m_s = self.settings.forecast_s, self.advance.rates_m_s
        if self.spread.motion != Motion.SPREADING:
            return self.outline
        if rates_m_s is None:
            moving = self.fire.points[self.fire.points.spreading(self.fire.last_s)]
            starts = moving.positions[:, :2]
            runs = np.stack([starts, starts + moving.velocities * ahead_s], axis=1)[::2]
            swept = shapely.buffer(shapely.linestrings(runs), MIN_RADIUS_M, cap_style="square")
            return shapes.closed([self.outline, *swept], self.settings.link_m)
        # Each point of the edge moves out as fast as the reach grows in the way it faces.
        edge = shapely.get_coordinates(self.outline.convex_hull)
        tips = edge[(edge @ DIRECTIONS).argmax(0)]
        grown = tips + (DIRECTIONS * np.maximum(rates_m_s, 0) * ahead_s).T
        return shapely.multipoints(np.vstack([edge, grown])).convex_hull
