"""Aim points for suppression. They are advice: nothing here commands a release."""

import math
from collections.abc import Mapping

import numpy as np
import shapely

from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.mapping.fire import Fire, Front, Reason, Target
from fire_tracking.mapping.settings import TargetSettings
from fire_tracking.mapping.zones import Exclusions


def ranked_targets(
    fronts: Mapping[int, Front],
    fires: Mapping[int, Fire],
    exclusions: Exclusions,
    now_s: float,
    settings: TargetSettings,
) -> list[Target]:
    """Spot fires, then heads, then other fires; within each the oldest, so the order holds
    still.
    """
    if exclusions.trouble:
        return []
    targets, excluded = [], exclusions.area
    for fire in fires.values():
        recent = fire.last_s > now_s - settings.expiry_s and fire.id in fronts
        if recent and fire.trusted and not fire.vetoed:
            target = _aim(fronts[fire.id], fire, now_s, settings)
            allowed = target.error_radius_m <= settings.max_error_m and target.expires_s > now_s
            if allowed and excluded is not None:
                allowed = (
                    excluded.distance(shapely.Point(target.position[:2])) > target.error_radius_m
                )
            if allowed:
                targets.append(target)
    return sorted(targets, key=lambda target: (target.reason, target.fire_id))


def _aim(front: Front, fire: Fire, now_s: float, settings: TargetSettings) -> Target:
    error_m, spread, lead_m = ellipse_95(fire.covariance)[0], front.spread, 0.0
    if front.head is None:
        # The middle of a ring of flame may be burnt out: aim at the live seat nearest to it.
        live = fire.points[fire.points.last_s > fire.last_s - settings.expiry_s / 2]
        row = np.linalg.norm((live.positions - fire.position)[:, :2], axis=1).argmin()
        position, last_s, reason = live.positions[row], float(live.last_s[row]), Reason.FIRE
    else:
        ahead_s = now_s - front.head_s + settings.lead_s
        lead_m, last_s, reason = spread.rate_m_s * ahead_s, front.head_s, Reason.HEAD
        way = np.array([math.cos(spread.direction_rad), math.sin(spread.direction_rad), 0])
        position = front.head + way * lead_m
        extra_sigma_m = math.hypot(
            spread.rate_sigma_m_s * ahead_s, spread.direction_sigma_rad * lead_m
        )
        error_m = math.hypot(error_m, 2 * extra_sigma_m)
    reason = Reason.SPOT_FIRE if front.spot_of else reason
    expires_s = last_s + settings.expiry_s
    return Target(fire.id, reason, position, fire.covariance, error_m, lead_m, last_s, expires_s)
