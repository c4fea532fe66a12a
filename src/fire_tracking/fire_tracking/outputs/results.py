"""The folder that a run fills."""

import errno
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.errors import InputError
from fire_perception.observation import Kind
from fire_perception.sources.address import is_live
from fire_tracking.geometry.frames import Origin
from fire_tracking.outputs import map_files
from fire_tracking.outputs.disk_reserve import DiskReserve
from fire_tracking.outputs.drawing import marked_up
from fire_tracking.outputs.journal import write_safely
from fire_tracking.outputs.manifest import MANIFEST_FILE, is_listed, write_manifest
from fire_tracking.outputs.report import finding, report_html
from fire_tracking.outputs.story import Story
from fire_tracking.outputs.video_writer import VideoWriter
from fire_tracking.pipeline import Assessment, Pipeline

if TYPE_CHECKING:  # Its library is slow to load.
    from fire_tracking.outputs.bag_writer import ResultBag

TRACK_FILES = {Kind.FIRE: "tracks.txt", Kind.SMOKE: "smoke.txt"}
VIDEO_FILE, BAG_FOLDER = "video.mp4", "results_bag"
BAG_FILES = [
    f"{BAG_FOLDER}/{name}"
    for name in ("metadata.yaml", f"{BAG_FOLDER}.db3", f"{BAG_FOLDER}.db3-journal")
]
# What any run may write.
FILES = (
    *TRACK_FILES.values(),
    "summary.json",
    "report.html",
    "fires.geojson",
    "fires.kml",
    "fires.csv",
    "seen.geojson",
)


def mot_rows(frame: int, ids: Ints, xyxy_px: Floats, scores: Floats) -> str:
    # Through float32, as in a message, so that every way of running writes the same digits.
    ltwh = boxes.to_ltwh(xyxy_px.astype(np.float32).astype(float)).tolist()
    return "".join(
        f"{frame},{track},{left:.2f},{top:.2f},{width:.2f},{height:.2f},{score:.3f},-1,-1,-1\n"
        for track, (left, top, width, height), score in zip(
            ids.tolist(), ltwh, scores.tolist(), strict=True
        )
    )


def free_folder(folder: Path) -> Path:
    """`folder`, or if that holds anything, the first of folder-2, folder-3... that does not."""
    names = (folder.with_name(f"{folder.name}-{n}") if n > 1 else folder for n in range(1, 10**6))
    return next(
        name for name in names if not name.exists() or (name.is_dir() and not any(name.iterdir()))
    )


def default_folder(source: str) -> Path:
    return free_folder(
        Path("out", "stream" if is_live(source) else Path(source).resolve().stem or "run")
    )


def earlier_results(folder: Path) -> list[Path]:
    """Whatever has the name of a result, whoever wrote it."""
    return _named(folder, (*FILES, VIDEO_FILE, BAG_FOLDER, MANIFEST_FILE))


def check_free(
    folder: Path,
    video: bool = False,
    bag: bool = False,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> list[Path]:
    """Gives the files of an earlier run that must go first. Any other file in the way is an
    error.
    """
    present = [*_named(folder, (*FILES, VIDEO_FILE)), *folder.glob(f"{BAG_FOLDER}/*")]
    earlier = [path for path in present if is_listed(folder, path)]
    needed = [*_named(folder, (*FILES, VIDEO_FILE) if video else FILES)]
    needed += folder.glob(f"{BAG_FOLDER}/*") if bag else []
    for path in needed:
        if path not in earlier:
            raise InputError(
                f"{path}: is not known to be an unchanged result of an earlier run, so it is "
                "never replaced; choose another --out, or move it away"
            )
    if earlier and not overwrite:
        raise InputError(
            f"{folder}: already holds {earlier[0].name}; choose another --out, or add --overwrite"
        )
    read = {path.resolve() for path in inputs} - {folder.resolve()}
    for path in earlier:
        if read & {path.resolve(), path.parent.resolve()}:
            raise InputError(f"{path}: is an input, and would be overwritten; choose another --out")
    return earlier


def _named(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / name for name in names if os.path.lexists(folder / name)]


class Results:
    """Tracks are written as they come, and everything else by `finish`."""

    def __init__(
        self, folder: Path, name: str, pipeline: Pipeline, video: bool, bag: bool = False
    ) -> None:
        check_free(folder, video, bag)
        folder.mkdir(parents=True, exist_ok=True)
        self.written = list(TRACK_FILES.values())
        self.written += [VIDEO_FILE] if video else []
        self.written += BAG_FILES if bag else []
        # Listed before they exist, so that what a killed run leaves can be replaced too.
        write_manifest(folder, self.written, finished=False)
        self.folder, self.ground, self.story = folder, pipeline.ground, Story(pipeline.poses)
        self.second_look = pipeline.second_look
        # A file's name need not be valid text.
        self.name = name.encode(errors="replace").decode()
        self.files = {
            kind: (folder / file).open("wb", buffering=0) for kind, file in TRACK_FILES.items()
        }
        self.reserve = DiskReserve(folder)
        # The video and the bag, by file name. If one cannot be written, the run goes on without it.
        self.extras: dict[str, VideoWriter | ResultBag] = {}
        # For each that was cut short, a line that says why.
        self.troubles: dict[str, str] = {}
        if video:
            self.extras[VIDEO_FILE] = VideoWriter(folder / VIDEO_FILE)
        if bag:
            from fire_tracking.outputs import bag_writer

            with self._guarded(BAG_FOLDER):
                self.extras[BAG_FOLDER] = bag_writer.ResultBag(
                    folder / BAG_FOLDER, self.ground, "offline", "offline"
                )

    def add(self, number: int, assessment: Assessment, picture_bgr: Pixels | None) -> None:
        self.story.add(assessment)
        for name, extra in list(self.extras.items()):
            with self._guarded(name):
                if self.reserve.rest_is_low:
                    raise OSError("the disk is nearly full")
                if not isinstance(extra, VideoWriter):
                    extra.add(assessment)
                elif picture_bgr is not None:
                    extra.add(marked_up(picture_bgr, assessment), assessment.observation.stamp_ns)
        tracks = assessment.tracks
        for kind, file in self.files.items():
            (rows,) = (tracks.shown & (tracks.kinds == kind)).nonzero()
            if len(rows):
                text = mot_rows(
                    number, tracks.ids[rows], tracks.xyxy_px[rows], tracks.scores[rows]
                ).encode()
                written = file.write(text)
                if written < len(text):  # The disk is full. Half a row would spoil the file.
                    file.truncate(file.seek(-written, 1))
                    raise OSError(errno.ENOSPC, "no space left on device", file.name)

    def finish(self, notes: list[str], facts: dict[str, Any]) -> dict[str, Any]:
        """Gives the summary, which `write_summary` stores once the time taken is known."""
        for name in list(self.extras):
            self._close(name)
        for file in self.files.values():
            file.close()
        self.reserve.release()
        notes = [*notes, *(f"{trouble}." for trouble in self.troubles.values())]
        story, ground, features = self.story, self.ground, []
        ground.flush()
        story.picture_late_fires(ground.map)
        path = np.array(story.path).reshape(-1, 2)
        if origin := ground.origin or (Origin(*path[0, ::-1].tolist()) if len(path) else None):
            fires = ground.map.fires.values() if ground.origin else []
            features = map_files.map_features(
                fires, ground.fronts.fronts, origin, story.start_s, path
            ) + map_files.zone_features(ground.exclusions.zones, origin)
            self._write("fires.geojson", map_files.as_geojson(features))
            self._write("fires.kml", map_files.as_kml(self.name, features))
            self._write("fires.csv", map_files.as_csv(features))
        if not shapely.is_empty(seen := ground.coverage.shape_lonlat()):
            self._write(
                "seen.geojson",
                map_files.as_geojson([map_files.Feature(seen, {"kind": "seen"})]),
            )
        notes = [
            note.encode(errors="replace").decode()
            for note in (*notes, *story.notes(), *self.second_look.notes(), *ground.notes())
        ]
        self._write("report.html", report_html(self.name, story, ground, features, notes))
        return {
            "format": 1,
            "input": self.name,
            "finding": finding(story, ground),
            "frames": story.frames,
            "frames_with_flame": story.frames_with[Kind.FIRE],
            "frames_with_smoke": story.frames_with[Kind.SMOKE],
            "frames_not_assessed": sum(story.blind.values()),
            "flame_tracks": story.track_counts[Kind.FIRE],
            "smoke_tracks": story.track_counts[Kind.SMOKE],
            "virtual_boxes": story.virtual_boxes,
            "fires": len(ground.map.fires),
            "notes": notes,
            **facts,
        }

    def write_summary(self, summary: dict[str, Any]) -> None:
        self._write("summary.json", json.dumps(summary, indent=2) + "\n")
        present = [name for name in self.written if (self.folder / name).exists()]
        write_manifest(self.folder, present, finished=True)

    @contextmanager
    def _guarded(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            why = (error.strerror or str(error)).lower()
            self.troubles.setdefault(name, f"{name} is incomplete: {why}")
            self._close(name)

    def _close(self, name: str) -> None:
        if extra := self.extras.pop(name, None):
            with self._guarded(name):
                extra.close()

    def _write(self, name: str, text: str) -> None:
        self.written.append(name)
        write_manifest(self.folder, self.written, finished=False)
        write_safely(self.folder / name, text)
