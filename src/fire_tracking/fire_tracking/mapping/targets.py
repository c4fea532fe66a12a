"""Aim points for suppression. They are advice: nothing here commands a release."""

import math
from collections.abc import Mapping

import numpy as np
import shapely

from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.mapping.fire import Fire, Reason, Target
from fire_tracking.mapping.front import Front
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
    """At the head while that is seen, or else at the live flame nearest to the fire's position."""
    live = fire.points[fire.points.last_s > fire.last_s - settings.expiry_s / 2]
    spread, head, head_s = front.spread, front.head, front.advance.head_s
    if head is not None and head_s + settings.expiry_s <= now_s:
        head = None
    apart_m = np.linalg.norm(
        (live.positions - (fire.position if head is None else head))[:, :2], axis=1
    )
    if fire.is_line and head is None:  # Far parts of a line are known less well.
        apart_m += 10 * np.sqrt(live.covariances[:, 0, 0] + live.covariances[:, 1, 1])
    row = apart_m.argmin()
    covariance = live.covariances[row] if fire.is_line else fire.covariance
    if head is None:
        position, last_s, reason = live.positions[row], float(live.last_s[row]), Reason.FIRE
        moves = live.spreading(now_s)[row]
        velocity, sigma_m_s = live.velocities[row] * moves, live.rate_sigmas[row] * moves
    else:
        position, last_s, reason = head, head_s, Reason.HEAD
        way = np.array([math.cos(spread.direction_rad), math.sin(spread.direction_rad)])
        velocity = way * spread.rate_m_s
        sigma_m_s = math.hypot(spread.rate_sigma_m_s, spread.direction_sigma_rad * spread.rate_m_s)
    ahead_s, (east, north) = now_s - last_s + settings.lead_s, live.tangents[row]
    return Target(
        fire_id=fire.id,
        reason=Reason.SPOT_FIRE if front.spot_of else reason,
        position=position + np.append(velocity * ahead_s, 0),
        covariance=covariance,
        error_radius_m=math.hypot(ellipse_95(covariance)[0], 2 * sigma_m_s * ahead_s),
        lead_m=float(np.linalg.norm(velocity) * ahead_s),
        last_s=last_s,
        expires_s=last_s + settings.expiry_s,
        line_direction_rad=math.atan2(north, east) % math.pi if east or north else math.nan,
    )
