"""Outlines of fires, where they will be, and which are spot fires."""

import math
from dataclasses import replace

import numpy as np
import shapely
from shapely import Polygon

from fire_perception.observation import Kind
from fire_tracking.geometry.frames import wrapped
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.mapping.fire import Fire, Front, Motion
from fire_tracking.mapping.spread import DIRECTIONS, Advance, SpreadMeter

MIN_RADIUS_M = 1.0
# Embers land in a cone downwind of the head.
SPOT_RANGE_M, SPOT_ANGLE_RAD = 500.0, math.radians(50)


class Fronts:
    def __init__(self, settings: GroundSettings) -> None:
        self.settings, self.meter = settings, SpreadMeter(settings.heading_sigma_deg)
        self.fronts: dict[int, Front] = {}

    def update(self, fires: dict[int, Fire], share: float = 1.0) -> None:
        """Fires that have come or gone, and this share of those that only changed, stalest
        first.
        """
        fronts = self.fronts
        known = [i for i in fronts.keys() & fires.keys() if fronts[i].fire is not fires[i]]
        known.sort(key=lambda i: fronts[i].fire.last_s)
        changed = [*fronts.keys() ^ fires.keys(), *known[: math.ceil(share * len(known))]]
        live = []
        for fire_id in changed:
            self.fronts.pop(fire_id, None)
            fire = fires.get(fire_id)
            if fire and fire.kind == Kind.FIRE and not fire.out:
                live.append(fire)
        for fire, advance in zip(live, self.meter.measure(live), strict=True):
            self.fronts[fire.id] = self._front(fire, advance)
        spreading = [front for front in self.fronts.values() if front.head is not None]
        for fire in live if spreading else ():
            front = self.fronts[fire.id]
            parent = next((other.fire.id for other in spreading if _is_ahead(front, other)), 0)
            self.fronts[fire.id] = replace(front, spot_of=parent)

    def _front(self, fire: Fire, advance: Advance) -> Front:
        outline = forecast = _outline(fire, self.settings.link_m)
        if advance.spread.motion == Motion.SPREADING and advance.rates_m_s is not None:
            # Each point of the edge moves out as fast as the reach grows in the way it faces.
            edge = shapely.get_coordinates(outline.convex_hull)
            tips = edge[(edge @ DIRECTIONS).argmax(0)]
            growth_m = np.maximum(advance.rates_m_s, 0) * self.settings.forecast_s
            forecast = shapely.multipoints(
                np.vstack([edge, tips + (DIRECTIONS * growth_m).T])
            ).convex_hull
        ahead_s = self.settings.forecast_s
        return Front(fire, outline, forecast, ahead_s, advance.spread, advance.head, advance.head_s)


def _outline(fire: Fire, link_m: float) -> Polygon:
    """Discs about the seats, with the gaps between them closed and the burnt middle filled."""
    radii_m = np.maximum(fire.points.radii_m, MIN_RADIUS_M)
    centres = shapely.points(fire.points.positions[:, :2])
    if len(radii_m) == 1:
        return shapely.buffer(centres[0], radii_m[0], quad_segs=4)
    bridge_m = 2 * link_m
    grown = shapely.union_all(shapely.buffer(centres, radii_m + bridge_m, quad_segs=6))
    filled = shapely.union_all([Polygon(part.exterior) for part in shapely.get_parts(grown)])
    outline = filled.buffer(-bridge_m, quad_segs=6).simplify(0.3)
    if isinstance(outline, Polygon) and not outline.is_empty:
        return outline
    return shapely.union_all(shapely.buffer(centres, radii_m, quad_segs=4)).convex_hull


def _is_ahead(front: Front, parent: Front) -> bool:
    if parent.head is None or front.outline.area >= parent.outline.area:
        return False
    east, north = front.fire.position[:2] - parent.head[:2]
    off_rad = abs(wrapped(math.atan2(north, east) - parent.spread.direction_rad))
    return math.hypot(east, north) < SPOT_RANGE_M and off_rad < SPOT_ANGLE_RAD
