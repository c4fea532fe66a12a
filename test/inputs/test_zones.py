import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import shapely

from fire_perception.errors import InputError
from fire_tracking.inputs.zone_files import read_zones
from fire_tracking.mapping.mapper import Surroundings
from fire_tracking.mapping.zones import placed
from fire_tracking.outputs import map_files
from fire_tracking.outputs.report_map import map_svg
from fire_tracking.pose.buffer import Fix
from scenario import ORIGIN, Scenario

INSIDE, OUTSIDE = (0, 0, 0), (70, 0, 0)


def ring(*corners, origin=ORIGIN):
    return origin.to_lonlat(np.array([*corners, corners[0]], float)).tolist()


def square(half_m, east=0, north=0, origin=ORIGIN):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half_m + (east, north)
    return ring(*corners, origin=origin)


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def collection(*features, **members):
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


def kml(*geometries):
    marks = "".join(f"<Placemark><name>Crew</name>{shape}</Placemark>" for shape in geometries)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">'
        f"<Document><Folder>{marks}</Folder></Document></kml>"
    )


def listed(points, comma=","):
    return f"<coordinates>\n{' '.join(f'{x}{comma}{y}{comma}0' for x, y in points)}\n</coordinates>"


def kml_polygon(outer, *holes, comma=","):
    rings = [("outer", outer), *(("inner", hole) for hole in holes)]
    return "<Polygon>{}</Polygon>".format(
        "".join(
            f"<{side}BoundaryIs><LinearRing>{listed(points, comma)}</LinearRing></{side}BoundaryIs>"
            for side, points in rings
        )
    )


BESIDE = feature("Polygon", [square(10, north=300)])
STAR = ring(*(30 * np.array([np.sin(turn), np.cos(turn)]) for turn in np.arange(5) * 0.8 * np.pi))
HONOURED = {
    "overlapping": collection(feature("MultiPolygon", [[square(20, -5)], [square(20, 5)]])),
    "nested": collection(feature("MultiPolygon", [[square(30)], [square(20)]])),
    "crossing itself": collection(feature("Polygon", [STAR])),
    "closed line": collection(BESIDE, feature("LineString", square(30))),
    "circle": collection(BESIDE, feature("Point", [7.0, 45.0], radius=30)),
    "unclosed ring": collection(feature("Polygon", [square(30)[:-1]])),
    "hole": collection(feature("Polygon", [square(200), square(30, 70)])),
    "island in a hole": collection(
        feature("MultiPolygon", [[square(200), square(150)], [square(20)]])
    ),
    "with another site": collection(
        feature("Polygon", [square(30)]), feature("Point", [-173.0, -45.0], radius=5000)
    ),
    "bare geometry": json.dumps({"type": "Polygon", "coordinates": [square(30)]}),
    "kml hole": kml(kml_polygon(square(200), square(30, 70), comma=", ")),
    "kml nested": kml(
        f"<MultiGeometry>{kml_polygon(square(30))}{kml_polygon(square(20))}</MultiGeometry>"
    ),
    "kml closed line": kml(f"<LineString>{listed(square(30))}</LineString>"),
}


@pytest.fixture
def zones(tmp_path):
    def read(text):
        (tmp_path / "zones").write_text(text)
        return read_zones(tmp_path / "zones")

    return read


def flown(zones_lonlat, origin=ORIGIN):
    world = Scenario(Surroundings(zones_lonlat=zones_lonlat), ground__level_sigma_m=1)
    world.fix = Fix(origin)
    world.fly(3, [INSIDE, OUTSIDE])
    return world


def targets_east_m(world):
    return [round(target.position[0], -1) for target in world.map.targets]


@pytest.mark.parametrize("shape", HONOURED)
def test_no_target_is_inside_any_shape(zones, shape):
    assert targets_east_m(flown(zones(HONOURED[shape]))) == [70]


def test_a_kmz_is_read_as_its_kml(zones, tmp_path):
    with zipfile.ZipFile(tmp_path / "zones.KMZ", "w") as archive:
        archive.writestr("doc.kml", HONOURED["kml hole"])
    assert read_zones(tmp_path / "zones.KMZ") == zones(HONOURED["kml hole"])


def test_a_zone_may_cross_the_date_line(zones):
    origin = replace(ORIGIN, longitude_deg=-179.9999)
    across = collection(feature("Polygon", [square(30, origin=origin)[::-1]]))
    assert targets_east_m(flown(zones(across), origin)) == [70]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            collection(BESIDE, feature("LineString", square(30)[:-1], name="Road")),
            "Road: is an open",
        ),
        (collection(BESIDE, feature("Point", [7, 45])), "#2: is a point"),
        (collection(feature("Point", [7, 45], radius=0.5)), "metres"),
        (collection(feature("Point", [7, 45], radius=300, units="feet")), "metres"),
        (collection(BESIDE, {"type": "Feature", "geometry": None}), "no shape"),
        (collection(BESIDE, feature("Circle", [7, 45])), "Circle is not"),
        (collection(feature("Polygon", [square(10, 300), square(30)])), "hole outside"),
        (collection(feature("Polygon", [[[7, 45], [7, 46], [7, 45]]])), "no area"),
        (collection(feature("Polygon", [[[7, 45]]])), "no area"),
        (collection(feature("Polygon", [[[39, -120], [39, -121], [40, -121]]])), "then latitude"),
        (collection(BESIDE, crs={"properties": {"name": "EPSG:32632"}}), "WGS 84"),
        (collection(), "no zone"),
        (kml(kml_polygon(square(30)), f"<Point>{listed([(7, 45)])}</Point>"), "Crew: is a point"),
        (kml(kml_polygon(square(30)), ""), "no shape"),
        ("<kml><NetworkLink/></kml>", "NetworkLink"),
        (HONOURED["kml hole"][:-20], "line"),
        (HONOURED["hole"][:-20], "not GeoJSON"),
        ("[1]", "not GeoJSON"),
    ],
    ids=lambda value: value[:12],
)
def test_a_shape_that_cannot_be_honoured_refuses_the_file(zones, text, words):
    with pytest.raises(InputError, match=words):
        zones(text)


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ([BESIDE, feature("Polygon", [[p[::-1] for p in square(30)]])], "#2 has its latitude and"),
        ([feature("Polygon", [square(30, 50_000)])], "another site's"),
        ([feature("Point", [-120.0, 39.0], radius=100)], "another site's"),
    ],
)
def test_zones_that_cannot_be_this_sites_withhold_every_target(zones, features, words):
    world = flown(zones(collection(*features)))
    assert (len(world.fires), world.map.targets) == (2, [])
    assert words in world.pipeline.notes()[-1]


def test_the_zones_in_force_are_named_and_drawn(zones):
    world = flown(zones(collection(feature("Polygon", [square(99), square(9)], name="<Crew> 7"))))
    assert "zones in force: <Crew> 7; the nearest is 9 m" in world.pipeline.notes()[-1]
    assert 'class="zone"' in map_svg(world.map, ORIGIN, np.empty((0, 2)), shapely.Polygon())
    features = map_files.zone_features(world.map.exclusions.zones, ORIGIN)
    for text in (map_files.as_geojson(features), map_files.as_kml("run", features)):
        assert placed(zones(text), ORIGIN).area.area == pytest.approx(198**2 - 18**2, rel=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_all_that_a_tangled_outline_winds_round_is_excluded(zones, seed):
    rng = np.random.default_rng(seed)
    corners, points = rng.uniform(-100, 100, (9, 2)), rng.uniform(-100, 100, (200, 2))
    area = placed(zones(collection(feature("Polygon", [ring(*corners)]))), ORIGIN).area
    rays = (corners[None] - points[:, None]) @ (1, 1j)
    wound = np.abs(np.angle(np.roll(rays, 1, axis=1) / rays).sum(1)) > 1
    assert wound.any() and shapely.distance(area, shapely.points(points[wound])).max() < 0.05
