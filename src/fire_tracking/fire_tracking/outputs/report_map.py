"""The report's map, as SVG. It needs no tiles, so it opens offline."""

import math

import numpy as np
import shapely

from fire_perception.boxes import Floats
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.mapping.shapes import lines_of
from fire_tracking.mapping.snapshot import MapSnapshot

SIZE = np.array([900, 640])
MAX_LABELS = 100
# The map grows by up to this much to show exclusion zones.
ZONE_MARGIN_M = 200.0
KEY = (
    "Blue: flight path. Green: ground that the camera saw. Red: flames. Orange: ground that burns "
    "or has burnt, dashed where it will reach. Black: each position's 95% ellipse. "
    "Hollow: seen but not confirmed."
)


def map_svg(
    snapshot: MapSnapshot, origin: Origin, path_lonlat: Floats, seen_lonlat: shapely.Geometry
) -> str:
    fires, fronts = snapshot.fires.values(), snapshot.fronts.values()
    path = origin.to_map(path_lonlat) if len(path_lonlat) else np.empty((0, 2))
    reaches = [
        fire.position[:2] + side * ellipse_95(fire.covariance)[0]
        for fire in fires
        for side in (-1, 1)
    ]
    points = np.vstack(
        [path, *reaches, *(shapely.get_coordinates(front.forecast) for front in fronts)]
    )
    zones = [zone.area for zone in snapshot.exclusions.zones]
    around = shapely.box(*points.min(0) - ZONE_MARGIN_M, *points.max(0) + ZONE_MARGIN_M)
    points = np.vstack([points, shapely.get_coordinates(shapely.intersection(zones, around))])
    middle = (points.min(0) + points.max(0)) / 2
    per_m = 0.85 * float(np.min(SIZE / np.maximum(np.ptp(points, axis=0), 80)))

    def at(east_north: Floats) -> Floats:
        return (east_north[..., :2] - middle) * (per_m, -per_m) + SIZE / 2

    def drawn(style: str, *lines: Floats) -> str:
        moves = (
            "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in at(line)) for line in lines if len(line)
        )
        return f'<path class="{style}" d="{"".join(moves)}"/>'

    seen = shapely.get_parts(shapely.transform(seen_lonlat, origin.to_map))
    parts = [
        drawn("seen", *map(shapely.get_coordinates, shapely.get_rings(seen))),
        *(drawn("zone", *map(shapely.get_coordinates, shapely.get_rings(zone))) for zone in zones),
        drawn("path", path),
    ]
    if len(path):
        parts.append('<circle cx="{:.1f}" cy="{:.1f}" r="6" fill="#2467b5"/>'.format(*at(path[-1])))
    for front in fronts:
        parts.append(drawn("outline", *lines_of(front.outline.boundary)))
        parts.append(drawn("line", *lines_of(front.flame_line)))
        if front.head is not None:
            parts.append(drawn("forecast", *lines_of(front.forecast.boundary)))
            way = (
                np.exp(1j * (front.spread.direction_rad + np.array([0, 0.3, 0, -0.3])))
                * (60, 45, 60, 45)
                / per_m
            )
            parts.append(
                drawn(
                    "arrow",
                    front.head[:2] + np.vstack([(0, 0), np.column_stack([way.real, way.imag])]),
                )
            )
    for fire in fires:
        (x, y), (long_m, short_m, angle_rad) = at(fire.position), ellipse_95(fire.covariance)
        parts.append(
            f'<g transform="translate({x:.1f} {y:.1f})">'
            f'<ellipse class="ellipse" rx="{long_m * per_m:.1f}" ry="{short_m * per_m:.1f}" '
            f'transform="rotate({-math.degrees(angle_rad):.0f})"/>'
            f'<circle class="{"smoke" if fire.kind else "flame"}" r="5"/>'
            + (f'<text x="12" y="-12">{fire.id}</text>' if len(fires) <= MAX_LABELS else "")
            + "</g>"
        )
    for fire in snapshot.candidates:
        parts.append(
            '<circle class="candidate" cx="{:.1f}" cy="{:.1f}" r="4"/>'.format(*at(fire.position))
        )
    decade_m = 10 ** math.floor(math.log10(250 / per_m))
    bar_m = max(step * decade_m for step in (1, 2, 5) if step * decade_m * per_m <= 250)
    parts.append(
        f'<path class="scale" d="M24,606v10h{bar_m * per_m:.1f}v-10"/><text x="32" '
        f'y="604">{bar_m:g} m</text>'
    )
    parts.append(
        '<path class="scale" d="M866,84V44m-8,12l8,-12l8,12"/><text x="856" y="36">N</text>'
    )
    key = f"{KEY} Purple: exclusion zones." if zones else KEY
    return (
        f'<svg class="map" viewBox="0 0 {SIZE[0]} {SIZE[1]}" role="img" '
        f'aria-label="Map">{"".join(parts)}</svg><p class="key">{key}</p>'
    )
