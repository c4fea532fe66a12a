"""The fire map as GeoJSON, KML and CSV."""

import csv
import io
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely
from shapely.geometry import mapping
from shapely.geometry.polygon import orient

from fire_perception.boxes import Floats
from fire_tracking.geometry.frames import Origin, compass_deg
from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.mapping.fire import Fire, Motion
from fire_tracking.mapping.front import Front
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.mapping.zones import Zone

KML_COLOURS = {
    "fire": "ff0050ff",
    "smoke_origin": "ffaaaaaa",
    "candidate": "ff96dcff",
    "target": "ffffb400",
    "flame_line": "ff0000ff",
    "outline": "ff0050ff",
    "forecast": "ff00c8ff",
    "flight_path": "ffffb464",
    "exclusion_zone": "ffb53f7a",
}
CSV_COLUMNS = (
    "id",
    "kind",
    "latitude",
    "longitude",
    "altitude_amsl_m",
    "error_95_m",
    "radius_m",
    "area_m2",
    "first_seen_s",
    "last_seen_s",
    "motion",
    "spread_m_s",
    "spread_heading_deg",
    "spot_fire_of",
    "declared_out",
    "vetoed",
    "confidence",
)


@dataclass(frozen=True)
class Feature:
    """In longitude and latitude."""

    geometry: shapely.Geometry
    properties: dict[str, Any]


def fire_properties(
    fire: Fire, front: Front | None, origin: Origin, start_s: float
) -> dict[str, Any]:
    longitude, latitude = origin.to_lonlat(fire.position).round(7).tolist()
    spread = front.spread if front else None
    spreading = spread if spread and spread.motion == Motion.SPREADING else None
    way = spreading and (math.cos(spreading.direction_rad), math.sin(spreading.direction_rad))
    kind = "smoke_origin" if fire.kind else "fire"
    return {
        "id": fire.id or None,
        "kind": kind if fire.id and not fire.dismissed else "candidate",
        "latitude": latitude,
        "longitude": longitude,
        "altitude_amsl_m": None
        if origin.amsl_m is None
        else round(origin.to_amsl(float(fire.position[2])), 1),
        "error_95_m": round(ellipse_95(fire.covariance)[0], 1),
        "radius_m": round(fire.radius_m, 1),
        "area_m2": round(front.outline.area) if front else None,
        "first_seen_s": round(max(fire.first_s - start_s, 0), 1),
        "last_seen_s": round(fire.last_s - start_s, 1),
        "motion": (spread.motion if spread else Motion.UNKNOWN).name.lower(),
        "spread_m_s": spreading and round(spreading.rate_m_s, 2),
        "spread_heading_deg": way and round(compass_deg(*way)),
        "spot_fire_of": front.spot_of or None if front else None,
        "declared_out": fire.out,
        "vetoed": fire.vetoed,
        "confidence": round(fire.confidence, 2),
        "dismissed": fire.dismissed,
    }


def map_features(
    snapshot: MapSnapshot,
    origin: Origin,
    start_s: float = 0.0,
    path_lonlat: Floats | None = None,
) -> list[Feature]:
    points, shapes = [], []
    # Without its own origin, a map's positions are local.
    fires = sorted(snapshot.fires.values(), key=lambda fire: fire.id) + snapshot.candidates
    for fire in fires if snapshot.origin else ():
        front = snapshot.fronts.get(fire.id)
        properties = fire_properties(fire, front, origin, start_s)
        point = shapely.Point(properties["longitude"], properties["latitude"])
        points.append(Feature(point, properties))
        drawn = {"outline": front.outline, "flame_line": front.flame_line} if front else {}
        if front and front.spread.motion == Motion.SPREADING:
            drawn["forecast"] = front.forecast
        for kind, shape in drawn.items():
            on_earth = shapely.transform(shape, origin.to_lonlat)
            shapes.append(Feature(on_earth, {"kind": kind, "fire_id": fire.id}))
    for rank, target in enumerate(snapshot.targets if snapshot.origin else (), 1):
        direction_rad = target.line_direction_rad
        line_deg = compass_deg(math.cos(direction_rad), math.sin(direction_rad)) % 180
        properties = {
            "kind": "target",
            "fire_id": target.fire_id,
            "rank": rank,
            "reason": target.reason.name.lower(),
            "error_95_m": round(target.error_radius_m, 1),
            "lead_m": round(target.lead_m, 1),
            "line_heading_deg": None if math.isnan(line_deg) else round(line_deg),
        }
        shapes.append(Feature(shapely.Point(origin.to_lonlat(target.position)), properties))
    if path_lonlat is not None and len(path_lonlat) > 1:
        shapes.append(Feature(shapely.LineString(path_lonlat), {"kind": "flight_path"}))
    return points + shapes


def zone_features(zones: Iterable[Zone], origin: Origin) -> list[Feature]:
    return [
        Feature(
            shapely.transform(zone.area, origin.to_lonlat),
            {"kind": "exclusion_zone", "name": zone.name},
        )
        for zone in zones
    ]


def as_geojson(features: list[Feature]) -> str:
    """RFC 7946: rings anticlockwise, and cut at the date line."""
    rows = [
        {"type": "Feature", "geometry": mapping(_cut(f.geometry)), "properties": f.properties}
        for f in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": rows}, allow_nan=False)


def as_kml(name: str, features: list[Feature]) -> str:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    SubElement(document, "name").text = "".join(filter(str.isprintable, name))
    for kind, colour in KML_COLOURS.items():
        style = SubElement(document, "Style", id=kind)
        for part, shade in (
            ("IconStyle", colour),
            ("LineStyle", colour),
            ("PolyStyle", f"40{colour[2:]}"),
        ):
            SubElement(SubElement(style, part), "color").text = shade
    for feature in features:
        properties, mark = feature.properties, SubElement(document, "Placemark")
        number = properties.get("id") or properties.get("fire_id") or properties.get("name", "")
        SubElement(
            mark, "name"
        ).text = f"{properties['kind'].replace('_', ' ').capitalize()} {number}".strip()
        SubElement(mark, "styleUrl").text = f"#{properties['kind']}"
        data = SubElement(mark, "ExtendedData")
        for key, value in properties.items():
            if value is not None:
                SubElement(SubElement(data, "Data", name=key), "value").text = str(value)
        parts = shapely.get_parts(feature.geometry)
        parent = mark if len(parts) == 1 else SubElement(mark, "MultiGeometry")
        for part in parts:
            _add_shape(parent, part)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode")


def confirmed(features: list[Feature]) -> list[dict[str, Any]]:
    return [f.properties for f in features if f.properties["kind"] in ("fire", "smoke_origin")]


def as_csv(features: list[Feature]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CSV_COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(confirmed(features))
    return text.getvalue()


def _add_shape(parent: Element, shape: shapely.Geometry) -> None:
    element = SubElement(parent, shape.geom_type)
    if shape.geom_type != "Polygon":
        _add_coordinates(element, shape)
    for index, ring in enumerate(shapely.get_rings(shape)):
        boundary = SubElement(element, "innerBoundaryIs" if index else "outerBoundaryIs")
        _add_coordinates(SubElement(boundary, "LinearRing"), ring)


def _add_coordinates(element: Element, shape: shapely.Geometry) -> None:
    corners = shapely.get_coordinates(shape)
    SubElement(element, "coordinates").text = " ".join(f"{x:.7f},{y:.7f}" for x, y in corners)


def _cut(shape: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(shapely.transform(shape, lambda lonlat: lonlat.round(7)))
    whole = []
    for part in parts:
        if part.bounds[2] - part.bounds[0] <= 180:
            whole.append(part)
            continue
        eastward = shapely.transform(
            part, lambda lonlat: lonlat + (lonlat[:, :1] < 0) * np.array([360, 0])
        )
        for shift in (0, 360):
            side = shapely.clip_by_rect(eastward, shift - 180, -90, shift + 180, 90)
            whole += list(
                shapely.get_parts(
                    shapely.transform(side, lambda lonlat, shift=shift: lonlat - (shift, 0))
                )
            )
    if not whole or whole[0].geom_type == "Polygon":
        whole = [orient(part) for part in whole]
        return whole[0] if len(whole) == 1 else shapely.MultiPolygon(whole)
    single = len(whole) == 1 and shape.geom_type != "MultiLineString"
    return whole[0] if single else shapely.MultiLineString(whole)
