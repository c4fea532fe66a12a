"""Exclusion zones from GeoJSON, KML or KMZ. Every shape becomes an area, or the file is refused."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely

from fire_perception.boxes import Floats
from fire_perception.errors import InputError, one_line
from fire_perception.text import MAX_TEXT_BYTES, read_text
from fire_tracking.geometry.frames import Origin
from fire_tracking.mapping.zones import Zone

# A name, a GeoJSON geometry and its properties.
Shape = tuple[str, Any, dict[str, Any]]

CLOSED_DEG = 1e-6
# A smaller radius was probably meant in kilometres.
MIN_RADIUS_M, MAX_RADIUS_M = 5.0, 100_000.0
# So that the polygon holds the whole circle, in spite of its corners and of PX4's sphere.
CIRCLE_MARGIN = 1.01
METRES = ("m", "meter", "meters", "metre", "metres")
LONLAT_CRS = re.compile(r"CRS:?84$|\b(4326|4979)$")
KML_GEOMETRIES = ("Point", "LineString", "LinearRing", "Polygon", "MultiGeometry")
KML_UNREADABLE = ("NetworkLink", "GroundOverlay", "Model", "Track")


def read_zones(path: Path) -> list[Zone]:
    try:
        zones = [zone for shape in _shapes(path) for zone in _zones(*shape)]
    except (ValueError, ElementTree.ParseError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {one_line(error)[:300]}") from None
    except (TypeError, LookupError, AttributeError, RecursionError):
        raise InputError(f"{path}: not GeoJSON features or geometries") from None
    if not zones:
        raise InputError(f"{path}: holds no zone")
    return zones


def _shapes(path: Path) -> Iterator[Shape]:
    if path.suffix.lower() == ".kmz":
        with zipfile.ZipFile(path) as archive:
            parts = [part for part in archive.infolist() if part.filename.lower().endswith(".kml")]
            if sum(part.file_size for part in parts) > MAX_TEXT_BYTES:
                raise ValueError(f"unpacks to over {MAX_TEXT_BYTES >> 20} MiB")
            for part in parts:
                yield from _kml_shapes(ElementTree.fromstring(archive.read(part)))
    elif (text := read_text(path).strip()).startswith("<"):
        yield from _kml_shapes(ElementTree.fromstring(text))
    else:
        yield from _geojson_shapes(text)


def _geojson_shapes(text: str) -> Iterator[Shape]:
    try:
        document = json.loads(text)
    except ValueError as error:
        raise ValueError(f"not GeoJSON or KML: {error}") from None
    if (crs := document.get("crs")) and not LONLAT_CRS.search(str(crs["properties"]["name"])):
        raise ValueError(f"is in {crs['properties']['name']}; export it as WGS 84 (EPSG:4326)")
    features = document["features"] if document["type"] == "FeatureCollection" else [document]
    for number, feature in enumerate(features, 1):
        properties = {key.lower(): v for key, v in (feature.get("properties") or {}).items()}
        yield _name(properties.get("name"), number), feature.get("geometry", feature), properties


def _kml_shapes(root: ElementTree.Element) -> Iterator[Shape]:
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        if element.tag in KML_UNREADABLE:
            raise ValueError(f"holds a {element.tag}, which is no zone; draw a polygon instead")
    for number, mark in enumerate(root.iter("Placemark"), 1):
        data = {item.get("name", ""): item.findtext("value") for item in mark.iter("Data")}
        data |= {item.get("name", ""): item.text for item in mark.iter("SimpleData")}
        properties = {key.lower(): value for key, value in data.items()}
        yield _name(mark.findtext("name"), number), _kml_geometry(mark), properties


def _kml_geometry(element: ElementTree.Element) -> dict[str, Any]:
    """As GeoJSON, except that the numbers are still text."""
    if element.tag in ("Placemark", "MultiGeometry"):
        parts = [_kml_geometry(part) for part in element if part.tag in KML_GEOMETRIES]
        return {"type": "GeometryCollection", "geometries": parts}
    # A polygon's outer ring must come first.
    lists = element.findall("outerBoundaryIs//coordinates") + element.findall("coordinates")
    rings = [
        [point.split(",") for point in re.sub(r"\s*,\s*", ",", ring.text or "").split()]
        for ring in lists + element.findall("innerBoundaryIs//coordinates")
    ]
    if not lists or not all(rings):
        return {}
    if element.tag == "Point":
        return {"type": "Point", "coordinates": rings[0][0]}
    if element.tag == "LineString":
        return {"type": "LineString", "coordinates": rings[0]}
    return {"type": "Polygon", "coordinates": rings}


def _name(given: Any, number: int) -> str:
    name = "".join(filter(str.isprintable, " ".join(str(given or "").split())))
    return name[:60] or f"#{number}"


def _zones(name: str, geometry: Any, properties: dict[str, Any]) -> list[Zone]:
    try:
        areas = _areas(geometry, properties)
    except ValueError as error:
        raise ValueError(f"zone {name}: {error}") from None
    return [Zone(name, part) for area in areas for part in shapely.get_parts(area)]


def _areas(geometry: Any, properties: dict[str, Any]) -> list[shapely.Geometry]:
    """Parts stay apart, because as one invalid shape their overlaps would cancel."""
    kind = geometry["type"] if geometry else ""
    if kind == "GeometryCollection" and geometry["geometries"]:
        return [area for part in geometry["geometries"] for area in _areas(part, properties)]
    if not geometry or not geometry.get("coordinates"):
        raise ValueError("has no shape")
    parts = geometry["coordinates"] if kind.startswith("Multi") else [geometry["coordinates"]]
    match kind.removeprefix("Multi"):
        case "Polygon":
            return [_polygon(rings) for rings in parts]
        case "LineString":
            return [_closed_line(line) for line in parts]
        case "Point":
            return [_circle(point, _radius_m(properties)) for point in parts]
    raise ValueError(f"{kind} is not a kind of GeoJSON geometry")


def _polygon(rings: Sequence[Any]) -> shapely.Geometry:
    outer, *inner = map(_lonlat, rings)
    area = outline = _enclosed(outer, outer[0, 0])
    for hole in (_enclosed(ring, outer[0, 0]) for ring in inner):
        if hole.difference(outline).area > 0.01 * hole.area:
            raise ValueError("has a hole outside its outline; make each outline a polygon")
        area = area.difference(hole)
    if area.is_empty:
        raise ValueError("its holes leave no area")
    return area


def _closed_line(line: Any) -> shapely.Geometry:
    points = _lonlat(line)
    if np.abs(points[0] - points[-1]).max() > CLOSED_DEG:
        raise ValueError("is an open line, which has no area; close it, or draw a polygon round it")
    return _polygon([line])


def _radius_m(properties: dict[str, Any]) -> float:
    radius = properties.get("radius_m", properties.get("radius"))
    if radius is None:
        raise ValueError(
            "is a point, which has no area; give it a `radius` in metres, or remove it"
        )
    units = [value for key, value in properties.items() if re.fullmatch("(radius_?)?units?", key)]
    in_metres = all(str(unit).lower() in METRES for unit in units)
    number = re.fullmatch(r"\d+(\.\d+)?", str(radius).strip())
    if not (in_metres and number and MIN_RADIUS_M <= float(radius) <= MAX_RADIUS_M):
        raise ValueError(
            f"its radius, {radius}, must be a number of metres from {MIN_RADIUS_M:g} to "
            f"{MAX_RADIUS_M:g}"
        )
    return float(radius)


def _circle(point: Any, radius_m: float) -> shapely.Geometry:
    longitude, latitude = _lonlat([point])[0]
    ring = shapely.get_coordinates(shapely.Point(0, 0).buffer(CIRCLE_MARGIN * radius_m))
    return _enclosed(Origin(latitude, longitude).to_lonlat(ring), longitude)


def _lonlat(points: Sequence[Any]) -> Floats:
    lonlat = np.array([(point[0], point[1]) for point in points], float)
    if not (len(lonlat) and (abs(lonlat) <= (360, 90)).all()):
        raise ValueError("its coordinates are not longitude and then latitude, in degrees")
    return lonlat


def _enclosed(ring: Floats, near_longitude: float) -> shapely.Geometry:
    """All that a ring goes round, however it crosses itself or the date line."""
    longitudes = np.unwrap([near_longitude, *ring[:, 0]], period=360)[1:]
    corners = np.column_stack([longitudes, ring[:, 1]])
    edges = shapely.node(shapely.LineString([*corners, corners[0]]))
    area = shapely.union_all(shapely.get_parts(shapely.polygonize([edges])))
    if not area.area:
        raise ValueError("encloses no area")
    return area
