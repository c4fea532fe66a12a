import cv2
import numpy as np
import pytest

from fire_perception.detector.sight import sight_of
from fire_perception.frame import fitted, resized, size_of
from fire_perception.observation import Sight
from fire_perception.sources.images import read_image
from fire_perception.sources.video import Video
from helpers import rows, shared, summary, write_video

HEIGHT, WIDTH = 352, 626
WHITE, GREEN, AMBER = (255, 255, 255), (0, 255, 0), (0, 170, 255)


def noisy(levels, sigma=2):
    noise = np.random.default_rng(0).normal(0, sigma, (HEIGHT, WIDTH, 3))
    return (levels + noise).clip(0, 255).astype(np.uint8)


def fog(vignetting=0.4):
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    return noisy((1 - vignetting * (x**2 + y**2) / 2)[..., None] * (190, 185, 180))


def captioned(image, colour=WHITE):
    image = image.copy()
    for text, place in (("2026-08-01 12:34:56", (12, 28)), ("ALT 120 m", (480, 335))):
        cv2.putText(image, text, place, 0, 0.7, colour, 2, cv2.LINE_AA)
    return cv2.drawMarker(image, (WIDTH // 2, HEIGHT // 2), WHITE, cv2.MARKER_CROSS, 40)


def pillarboxed(image):
    return cv2.copyMakeBorder(cv2.resize(image, (440, HEIGHT)), 0, 0, 93, 93, cv2.BORDER_CONSTANT)


def with_flame(image):
    image = cv2.circle(image.copy(), (90, 250), 4, (20, 110, 250), -1)
    return cv2.circle(image, (90, 250), 2, (90, 220, 255), -1)


def reduced(image):
    return resized(image, fitted(size_of(image), (640, 416), 1.25))


DRESSINGS = {
    "plain": lambda image: image,
    "white text": captioned,
    "green text": lambda image: captioned(image, GREEN),
    "bars": pillarboxed,
    "bars and text": lambda image: captioned(pillarboxed(image)),
}


@pytest.fixture(params=DRESSINGS.values(), ids=DRESSINGS)
def dressed_sight(request):
    return lambda image: sight_of(request.param(image))


@pytest.fixture
def scene(pictures):
    return cv2.resize(pictures[0], (WIDTH, HEIGHT))


def test_blindness_is_seen_through_bars_and_overlays(dressed_sight, scene):
    grey = cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY)
    assert dressed_sight(fog()) == dressed_sight(fog(0)) == Sight.WASHED_OUT
    assert dressed_sight(noisy(0, 0)) == dressed_sight(noisy(14, 9)) == Sight.BLACK
    assert dressed_sight(noisy(cv2.GaussianBlur(scene, (0, 0), 7), 1)) == Sight.BLURRED
    assert dressed_sight(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)) == Sight.GREY
    for palette in ("INFERNO", "PLASMA", "JET", "RAINBOW", "VIRIDIS", "HOT", "OCEAN"):
        painted = cv2.applyColorMap(grey, getattr(cv2, f"COLORMAP_{palette}"))
        assert dressed_sight(painted) == Sight.FALSE_COLOUR, palette


def test_whatever_leaves_something_to_see_is_assessed(dressed_sight, scene):
    cases = {
        "daylight": scene,
        "haze": noisy(0.2 * scene + 150, 1),
        "dusk": noisy(0.25 * scene),
        "a flame at night": with_flame(noisy(6, 4)),
        "a flame in thick smoke": with_flame(fog()),
    }
    assert {name for name, image in cases.items() if dressed_sight(image) != Sight.CLEAR} == set()


def test_amber_text_and_a_recording_light_are_no_flame():
    cap = cv2.circle(captioned(noisy(8), AMBER), (600, 20), 7, (0, 0, 255), -1)
    assert sight_of(cap) == Sight.BLACK


ONE_PIXEL = pytest.param(
    (1, 1), marks=pytest.mark.xfail(cv2.__version__ == "4.5.4", reason="it takes no 1x1x3 array")
)


@pytest.mark.parametrize("shape", [ONE_PIXEL, (1, 640), (352, 1), (9, 17), (33, 401)])
def test_a_picture_of_any_shape_is_judged(shape):
    assert sight_of(np.zeros((*shape, 3), np.uint8)) == Sight.BLACK


def test_real_thermal_pictures_are_false_colour_and_their_visible_views_are_not(dressed_sight):
    for kind, sight in (("thermal", Sight.FALSE_COLOUR), ("visible", Sight.CLEAR)):
        paths = shared("thermal/palette").glob(f"*_{kind}.jpg")
        images = (cv2.resize(read_image(path), (WIDTH, HEIGHT)) for path in paths)
        assert set(map(dressed_sight, images)) == {sight}


@pytest.mark.parametrize("name", ["ground_fire_distant_ridge", "nofire_aerial_conifer_forest"])
def test_a_faint_real_flame_and_a_teal_forest_are_assessed(name):
    frames = Video(str(shared(f"video/{name}.mp4")), 0).frames()
    pictures = (frame.picture for frame in frames if frame.number % 8 == 0)
    assert {sight_of(reduced(p.bgr(p.size_wh))) for p in pictures} == {Sight.CLEAR}


def test_a_palette_gives_no_flame_track(firetrack, pictures):
    grey = [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in pictures[:6]]
    write_video("ir.mp4", [pillarboxed(cv2.applyColorMap(g, cv2.COLORMAP_INFERNO)) for g in grey])
    firetrack("run", "ir.mp4", "--out", "o")
    assert summary("o")["finding"] == "The pictures could not be assessed."
    assert len(rows("o/tracks.txt")) == 0


def test_a_finding_says_how_much_could_not_be_assessed(firetrack, pictures):
    write_video("a.mp4", [*pictures[:5], *[0 * pictures[0]] * 5])
    firetrack("run", "a.mp4", "--out", "o")
    assert summary("o")["finding"].startswith("Flame in 50%")
    assert summary("o")["finding"].endswith("50% of the frames could not be assessed.")
