"""Exclusion zones, placed in `map`. Zones that cannot be this site's withhold all targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import shapely

from fire_tracking.geometry.frames import Origin
from fire_tracking.mapping.site import SITE_RADIUS_M

# Farther zones are beyond any flight, and a projection would tear those at the antipode.
REACH_DEG = 5.0
# An edge that is straight in longitude and latitude bends in `map`.
EDGE_DEG = 0.01
MAX_NAMED = 10


@dataclass(frozen=True)
class Zone:
    name: str
    # In longitude and latitude as read, and in `map` once placed.
    area: shapely.Polygon


@dataclass(frozen=True)
class Exclusions:
    # In `map`, the nearest to the origin first.
    zones: Sequence[Zone] = ()
    # Why they cannot be relied on.
    trouble: str = ""

    @cached_property
    def area(self) -> shapely.Geometry | None:
        return shapely.GeometryCollection([zone.area for zone in self.zones]) or None

    @cached_property
    def summary(self) -> str:
        if self.trouble:
            return f"no target is given, because {self.trouble}"
        if not self.zones:
            return ""
        names = list(dict.fromkeys(zone.name for zone in self.zones))
        more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
        return (
            f"exclusion zones in force: {', '.join(names[:MAX_NAMED])}{more}; the nearest is "
            f"{_distance_m(self.zones[0].area):.0f} m from the map's origin"
        )


def placed(zones_lonlat: Sequence[Zone], origin: Origin | None) -> Exclusions:
    if not zones_lonlat:
        return Exclusions()
    if origin is None:
        return Exclusions(trouble="the exclusion zones cannot be placed without an origin")
    zones, trouble = [], ""
    for zone in zones_lonlat:
        if area := _in_map(zone.area, origin):
            zones.append(Zone(zone.name, area))
        if not _at_site(area):
            swapped = shapely.transform(zone.area, lambda lonlat: lonlat[:, ::-1])
            if _at_site(_in_map(swapped, origin)):
                trouble = f"exclusion zone {zone.name} has its latitude and longitude swapped"
    zones.sort(key=lambda zone: _distance_m(zone.area))
    if not trouble and not (zones and _at_site(zones[0].area)):
        trouble = (
            f"no exclusion zone is within {SITE_RADIUS_M / 1000:g} km; "
            "targets.exclusions is another site's file"
        )
    return Exclusions(trouble=trouble) if trouble else Exclusions(zones)


def _in_map(area_lonlat: shapely.Polygon, origin: Origin) -> shapely.Polygon | None:
    # A zone across the date line has longitudes beyond 180.
    here = shapely.MultiPoint(
        [(origin.longitude_deg + turn, origin.latitude_deg) for turn in (-360, 0, 360)]
    )
    if area_lonlat.distance(here) > REACH_DEG:
        return None
    return shapely.transform(shapely.segmentize(area_lonlat, EDGE_DEG), origin.to_map)


def _at_site(area: shapely.Polygon | None) -> bool:
    return area is not None and _distance_m(area) <= SITE_RADIUS_M


def _distance_m(area: shapely.Polygon) -> float:
    return float(area.distance(shapely.Point(0, 0)))
