"""report.html: one file that opens offline and on a phone."""

import base64
from html import escape
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from fire_perception.frame import fitted, size_of
from fire_perception.observation import Kind
from fire_tracking.geometry.frames import Origin
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.outputs.drawing import COLOURS_BGR
from fire_tracking.outputs.map_files import Feature, confirmed
from fire_tracking.outputs.report_map import map_svg
from fire_tracking.outputs.run_summary import Appearance, RunSummary

MAX_FIRE_CARDS, MAX_TRACK_CARDS = 200, 12
CAUTION = (
    "Made by FireTrack, which can miss fires and can take other things for fire. "
    "Smoke and trees hide flames: a fire that is no longer seen may still burn."
)


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes}:{seconds:02}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def finding(run: RunSummary, snapshot: MapSnapshot) -> str:
    """What was found, and how much could not be assessed."""
    found, blind = _found(run, snapshot), sum(run.blind.values()) / max(run.frames, 1)
    unassessed = f"{blind:.0%} of the frames could not be assessed"
    if found:
        return f"{found} {unassessed}." if blind >= 0.01 else found
    if blind > 0.95:
        return "The pictures could not be assessed."
    if blind > 0.5:
        return f"{unassessed}; the rest showed no flame or smoke."
    return "No flame or smoke was seen" + (f", but {unassessed}." if blind >= 0.01 else ".")


def _found(run: RunSummary, snapshot: MapSnapshot) -> str:
    kinds = [fire.kind for fire in snapshot.fires.values()]
    flame, smoke = (run.frames_with[kind] / max(run.frames, 1) for kind in Kind)
    if kinds:
        nouns = {Kind.FIRE: "fire", Kind.SMOKE: "smoke origin"}
        located = " and ".join(
            counted(kinds.count(kind), noun) for kind, noun in nouns.items() if kind in kinds
        )
        spreading = sum(front.head is not None for front in snapshot.fronts.values())
        return f"{located} located{f', {spreading} of them spreading' * bool(spreading)}."
    if flame or smoke:
        shares = [
            f"{name} in {max(share, 0.01):.0%}"
            for name, share in (("flame", flame), ("smoke", smoke))
            if share
        ]
        return f"{' and '.join(shares).capitalize()} of the frames, not located."
    return ""


def report_html(
    name: str,
    run: RunSummary,
    snapshot: MapSnapshot,
    features: list[Feature],
    notes: list[str],
    seen_lonlat: shapely.Geometry,
) -> str:
    origin = snapshot.origin or (Origin(*run.path[0][::-1].tolist()) if run.path else None)
    fires = confirmed(features)
    longest = sorted(run.tracks.items(), key=lambda item: (item[1].kind, -item[1].frames))[
        :MAX_TRACK_CARDS
    ]
    sections = {
        "Map": map_svg(snapshot, origin, np.array(run.path), seen_lonlat)
        if origin and (run.path or fires)
        else "",
        "Fires": _cards(
            [_fire_card(fire, run.fires.get(fire["id"])) for fire in fires[:MAX_FIRE_CARDS]]
        ),
        "Longest sightings": "" if fires else _cards([_track_card(*item) for item in longest]),
        "Timeline": _timeline(run),
        "About the input": f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>"
        * bool(notes),
    }
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        "<title>FireTrack: "
        f"{escape(name)}</title><style>{Path(__file__).with_suffix('.css').read_text()}</style>"
        f'<p class="source">{escape(name)} · {counted(run.frames, "frame")} · '
        f"{clock(run.seconds)}</p>"
        f"<h1>{finding(run, snapshot)}</h1>"
        + "".join(f"<h2>{title}</h2>{body}" for title, body in sections.items() if body)
        + f"<footer>{CAUTION}</footer></html>\n"
    )


def _cards(cards: list[str]) -> str:
    return f'<div class="cards">{"".join(cards)}</div>' * bool(cards)


def _card(title: str, appearance: Appearance | None, lines: list[str]) -> str:
    picture = ""
    if (
        appearance
        and appearance.crop_bgr is not None
        and appearance.box_px is not None
        and appearance.crop_bgr.size
    ):
        size_wh = fitted(size_of(appearance.crop_bgr), (320, 240))
        image = cv2.resize(appearance.crop_bgr, size_wh, interpolation=cv2.INTER_CUBIC)
        left, top, right, bottom = (
            (appearance.box_px * size_wh[0] / appearance.crop_bgr.shape[1]).astype(int).tolist()
        )
        cv2.rectangle(
            image, (left - 3, top - 3), (right + 3, bottom + 3), COLOURS_BGR[appearance.kind], 1
        )
        data = base64.b64encode(
            cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        ).decode()
        picture = f'<img alt="{title}" src="data:image/jpeg;base64,{data}">'
    text = "".join(f"<p>{line}</p>" for line in lines)
    return f'<div class="card">{picture}<div><h3>{title}</h3>{text}</div></div>'


def _fire_card(fire: dict[str, Any], appearance: Appearance | None) -> str:
    lines = [
        f"<b>{fire['latitude']:.6f}, {fire['longitude']:.6f}</b> ± {fire['error_95_m']:.0f} m",
        f"Seen from {clock(fire['first_seen_s'])} to {clock(fire['last_seen_s'])}",
    ]
    if fire["area_m2"] is not None:
        spread = f", spreading at {fire['spread_m_s']} m/s towards {fire['spread_heading_deg']}°"
        motion = {"spreading": spread, "still": ", not spreading"}.get(fire["motion"], "")
        lines.append(f"About {fire['area_m2']} m²{motion}")
    if fire["spot_fire_of"]:
        lines.append(f"A spot fire ahead of fire {fire['spot_fire_of']}")
    return _card(f"{fire['kind'].replace('_', ' ').capitalize()} {fire['id']}", appearance, lines)


def _track_card(track_id: int, appearance: Appearance) -> str:
    lines = [f"Seen from {clock(appearance.first_s)} to {clock(appearance.last_s)}"]
    if appearance.aircraft_lonlat is not None:
        lines.append(
            "The aircraft, not the fire, was at {1:.6f}, {0:.6f}".format(
                *appearance.aircraft_lonlat
            )
        )
    return _card(f"{'Smoke' if appearance.kind else 'Flame'} track {track_id}", appearance, lines)


def _timeline(run: RunSummary) -> str:
    bins = run.bins[: int(run.seconds / run.bin_s) + 1]
    (filled,) = bins[:, 0].nonzero()
    # For a second after a frame, the picture is taken to be the same. A longer gap is unseen.
    widths, rows = np.minimum(np.diff(filled, append=len(bins)), int(1 / run.bin_s) + 1), []
    for column, (label, style) in enumerate(
        (("Flame", "flame"), ("Smoke", "smoke"), ("Cannot assess", "blind")), 1
    ):
        bars = "".join(
            f"M{x},0h{width}v1h-{width}z"
            for x, width in zip(filled, widths, strict=True)
            if bins[x, column]
        )
        if bars or style != "blind":
            rows.append(
                f'<span>{label}</span><svg viewBox="0 0 {len(bins)} 1" '
                f'preserveAspectRatio="none"><path class="{style}" d="{bars}"/></svg>'
            )
    ends = "".join(f"<span>{clock(run.seconds * share)}</span>" for share in (0, 0.5, 1))
    return (
        f'<div class="timeline">{"".join(rows)}<span></span><span class="ends">{ends}</span></div>'
    )
