"""Each fire's spread and head, and which fires are spot fires."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fire_perception.observation import Kind
from fire_tracking.geometry.frames import wrapped
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.mapping.fire import SPREAD_EXPIRY_S, Fire, Motion, Spread
from fire_tracking.mapping.front import Front
from fire_tracking.mapping.spread import Advance, SpreadMeter

# Embers land in a cone downwind of the head.
SPOT_RANGE_M, SPOT_ANGLE_RAD = 500.0, math.radians(50)
# A line spreads when this share of the part whose rate is known does.
SPREADING_SHARE = 0.15
# It is still when all its rates, and their usual sigma, are under these.
STILL_M_S, STILL_SIGMA_M_S = 0.1, 0.15
# The head is the part of a line that moves within this angle of the whole.
HEAD_COSINE = math.cos(math.radians(30))
HEAD_DEPTH_M, HEAD_SEEN_S = 2.0, 3.0
# A front's shapes take time to draw, so a long one is renewed only at this many points a second.
POINTS_PER_S = 1000


class Fronts:
    def __init__(self, settings: GroundSettings) -> None:
        self.settings, self.meter = settings, SpreadMeter(settings.heading_sigma_deg)
        self.fronts: dict[int, Front] = {}

    def update(self, fires: Mapping[int, Fire], now_s: float, share: float = 1.0) -> None:
        """Fires that have come or gone, and this share of those that only changed, stalest
        first.
        """
        fronts = self.fronts
        known = [
            i
            for i in fronts.keys() & fires.keys()
            if (old := fronts[i].fire) is not fires[i]
            and (share == 1 or now_s - old.last_s >= len(old.points) / POINTS_PER_S)
        ]
        known.sort(key=lambda i: fronts[i].fire.last_s)
        live = []
        for fire_id in [*fronts.keys() ^ fires.keys(), *known[: math.ceil(share * len(known))]]:
            fronts.pop(fire_id, None)
            fire = fires.get(fire_id)
            if fire and fire.kind == Kind.FIRE and not fire.out:
                live.append(fire)
        small = [fire for fire in live if not fire.is_line]
        advances = dict(zip(small, self.meter.measure(small), strict=True))
        for fire in live:
            advance = advances.get(fire) or _line_advance(fire, now_s)
            fronts[fire.id] = Front(fire, advance, self.settings)
        self._find_spots({fire.id for fire in live})

    def expire(self, now_s: float) -> bool:
        """Forgets the motion of fires that have long been unseen. True if there were any."""
        stale = [
            front
            for front in self.fronts.values()
            if now_s - front.fire.last_s > SPREAD_EXPIRY_S and front.spread.motion != Motion.UNKNOWN
        ]
        for front in stale:
            self.fronts[front.fire.id] = replace(front, advance=Advance(Spread()))
        self._find_spots(set())
        return bool(stale)

    def _find_spots(self, changed: set[int]) -> None:
        """A spot fire whose parent is out, gone or no longer spreading is a fire like any other."""
        parents = {i: front for i, front in self.fronts.items() if front.head is not None}
        for fire_id, front in self.fronts.items():
            if fire_id in changed or (front.spot_of and front.spot_of not in parents):
                parent = next((i for i, other in parents.items() if _is_ahead(front, other)), 0)
                if parent != front.spot_of:
                    self.fronts[fire_id] = replace(front, spot_of=parent)


def _line_advance(fire: Fire, now_s: float) -> Advance:
    points = fire.points[fire.points.spread_known(now_s)]
    if not len(points):
        return Advance(Spread())
    moving, sigma_m_s = points[points.spreading(now_s)], float(np.median(points.rate_sigmas))
    if len(moving) < SPREADING_SHARE * len(points):
        fastest_m_s = float(np.linalg.norm(points.velocities, axis=1).max())
        still = fastest_m_s < STILL_M_S and sigma_m_s < STILL_SIGMA_M_S
        return Advance(Spread(Motion.STILL, 0.0, sigma_m_s) if still else Spread())
    rates = np.linalg.norm(moving.velocities, axis=1)
    drift = np.linalg.norm(points.velocities, axis=1) @ points.velocities
    direction_rad = math.atan2(drift[1], drift[0])
    way = np.array([math.cos(direction_rad), math.sin(direction_rad)])
    cosines = moving.velocities @ way / rates
    ahead = cosines >= min(HEAD_COSINE, cosines.max())
    head, rate_m_s = moving[ahead], float(np.quantile((rates / np.abs(cosines))[ahead], 0.65))
    sigma_m_s = float(np.median(head.rate_sigmas))
    # A ring that grows alike on all sides has no direction.
    direction_sigma = min(
        sigma_m_s * float(rates.sum()) / (float(np.hypot(*drift)) + 1e-9), math.pi
    )
    head = head[head.last_s > head.last_s.max() - HEAD_SEEN_S]
    reach_m = head.positions[:, :2] @ way
    head = head[reach_m > reach_m.max() - HEAD_DEPTH_M]
    row = np.linalg.norm(head.positions - head.positions.mean(0), axis=1).argmin()
    spread = Spread(Motion.SPREADING, rate_m_s, sigma_m_s, direction_rad, direction_sigma)
    return Advance(spread, head.positions[row], float(head.last_s[row]))


def _is_ahead(front: Front, parent: Front) -> bool:
    if parent.head is None or front.fire.radius_m >= parent.fire.radius_m:
        return False
    east, north = front.fire.position[:2] - parent.head[:2]
    off_rad = abs(wrapped(math.atan2(north, east) - parent.spread.direction_rad))
    return math.hypot(east, north) < SPOT_RANGE_M and off_rad < SPOT_ANGLE_RAD
