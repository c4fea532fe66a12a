"""The folder that a run fills."""

import errno
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints
from fire_perception.errors import InputError
from fire_perception.observation import Kind
from fire_perception.sources.address import is_live
from fire_tracking.geometry.frames import Origin
from fire_tracking.mapping.coverage import Cell, shape_lonlat
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.outputs import map_files
from fire_tracking.outputs.disk_reserve import DiskReserve
from fire_tracking.outputs.drawing import marked_up
from fire_tracking.outputs.journal import write_safely
from fire_tracking.outputs.manifest import MANIFEST_FILE, is_listed, write_manifest
from fire_tracking.outputs.report import finding, report_html
from fire_tracking.outputs.run_summary import RunSummary
from fire_tracking.outputs.sink import Sink
from fire_tracking.outputs.video_writer import VideoWriter
from fire_tracking.pipeline import Assessment
from fire_tracking.pose.buffer import PoseBuffer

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


class MarkedUpVideo:
    def __init__(self, path: Path) -> None:
        self.video = VideoWriter(path)

    def write(self, assessment: Assessment) -> None:
        if (picture_bgr := assessment.picture_bgr) is not None:
            self.video.add(marked_up(picture_bgr, assessment), assessment.observation.stamp_ns)

    def close(self) -> None:
        self.video.close()


class Results:
    """Tracks are written as they come, and everything else by `finish`."""

    def __init__(
        self, folder: Path, name: str, poses: PoseBuffer, video: bool, bag: bool = False
    ) -> None:
        check_free(folder, video, bag)
        folder.mkdir(parents=True, exist_ok=True)
        self.written = list(TRACK_FILES.values())
        self.written += [VIDEO_FILE] if video else []
        self.written += BAG_FILES if bag else []
        # Listed before they exist, so that what a killed run leaves can be replaced too.
        write_manifest(folder, self.written, finished=False)
        self.folder, self.run = folder, RunSummary(poses)
        # A file's name need not be valid text.
        self.name = name.encode(errors="replace").decode()
        self.files = {
            kind: (folder / file).open("wb", buffering=0) for kind, file in TRACK_FILES.items()
        }
        self.reserve = DiskReserve(folder)
        # The video and the bag, by file name. If one cannot be written, the run goes on without it.
        self.extras: dict[str, Sink] = {}
        # For each that was cut short, a line that says why.
        self.troubles: dict[str, str] = {}
        if video:
            self.extras[VIDEO_FILE] = MarkedUpVideo(folder / VIDEO_FILE)
        if bag:
            from fire_tracking.outputs import bag_writer

            with self._guarded(BAG_FOLDER):
                self.extras[BAG_FOLDER] = bag_writer.ResultBag(
                    folder / BAG_FOLDER, "offline", "offline"
                )

    def write(self, assessment: Assessment) -> None:
        self.run.add(assessment)
        for name, extra in list(self.extras.items()):
            with self._guarded(name):
                if self.reserve.rest_is_low:
                    raise OSError("the disk is nearly full")
                extra.write(assessment)
        tracks = assessment.tracks
        for kind, file in self.files.items():
            (rows,) = (tracks.shown & (tracks.kinds == kind)).nonzero()
            if len(rows):
                text = mot_rows(
                    assessment.number, tracks.ids[rows], tracks.xyxy_px[rows], tracks.scores[rows]
                ).encode()
                written = file.write(text)
                if written < len(text):  # The disk is full. Half a row would spoil the file.
                    file.truncate(file.seek(-written, 1))
                    raise OSError(errno.ENOSPC, "no space left on device", file.name)

    def close(self) -> None:
        for name in list(self.extras):
            self._close(name)
        for file in self.files.values():
            file.close()
        self.reserve.release()

    def finish(
        self,
        final: Assessment | None,
        notes: list[str],
        facts: dict[str, Any],
        earlier: Iterable[Cell] = (),
    ) -> dict[str, Any]:
        """After `close`. `earlier` is the ground that other flights saw.

        Gives the summary, which `write_summary` stores once the time taken is known.
        """
        notes = [*notes, *(f"{trouble}." for trouble in self.troubles.values())]
        run, snapshot, features = self.run, final.snapshot if final else MapSnapshot(), []
        if final:
            run.picture_late_fires(final)
        path = np.array(run.path).reshape(-1, 2)
        if origin := snapshot.origin or (Origin(*path[0, ::-1].tolist()) if len(path) else None):
            features = map_files.map_features(snapshot, origin, run.start_s, path)
            features += map_files.zone_features(snapshot.exclusions.zones, origin)
            self._write("fires.geojson", map_files.as_geojson(features))
            self._write("fires.kml", map_files.as_kml(self.name, features))
            self._write("fires.csv", map_files.as_csv(features))
        if not shapely.is_empty(seen := shape_lonlat(chain(earlier, *snapshot.seen_cells))):
            self._write(
                "seen.geojson",
                map_files.as_geojson([map_files.Feature(seen, {"kind": "seen"})]),
            )
        notes = [note.encode(errors="replace").decode() for note in (*notes, *run.notes())]
        self._write("report.html", report_html(self.name, run, snapshot, features, notes, seen))
        return {
            "format": 1,
            "input": self.name,
            "finding": finding(run, snapshot),
            "frames": run.frames,
            "frames_with_flame": run.frames_with[Kind.FIRE],
            "frames_with_smoke": run.frames_with[Kind.SMOKE],
            "frames_not_assessed": sum(run.blind.values()),
            "flame_tracks": run.track_counts[Kind.FIRE],
            "smoke_tracks": run.track_counts[Kind.SMOKE],
            "virtual_boxes": run.virtual_boxes,
            "fires": len(snapshot.fires),
            "alerts": snapshot.alert_count,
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
