"""What an input folder holds: the videos and photographs, and the files that are passed over."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order
from fire_perception.sources.video import VIDEO_SUFFIXES
from fire_tracking.inputs.kinds import bag_parts
from fire_tracking.inputs.telemetry.photos import geotag
from fire_tracking.outputs.manifest import is_listed

# Logs, settings and results, which hold no pictures.
LOG_SUFFIXES = (".srt", ".ass", ".csv", ".ulg", ".tlog")
DATA_SUFFIXES = (*LOG_SUFFIXES, ".txt", ".yaml", ".json", ".geojson", ".kml", ".html")
MAX_NAMES = 10


def videos_in(folder: Path) -> list[Path]:
    """Without the marked-up ones of earlier runs."""
    videos = files_in_order(_files_under(folder), VIDEO_SUFFIXES)
    return [video for video in videos if not is_listed(video.parent, video)]


def photographs_in(folder: Path) -> list[Path]:
    """The pictures of each folder in which one of the first few has a position."""
    by_folder = defaultdict[Path, list[Path]](list)
    for path in files_in_order(_files_under(folder), IMAGE_SUFFIXES):
        by_folder[path.parent].append(path)
    return [path for paths in by_folder.values() if any(map(geotag, paths[:5])) for path in paths]


def holds_recordings(folder: Path) -> bool:
    return bool(bag_parts(folder) or videos_in(folder) or photographs_in(folder))


def passed_over(folder: Path, read: Iterable[Path]) -> list[Path]:
    """Whatever may hold pictures and is not one of `read`, nor directly in a folder that is."""
    read = set(read)
    return [
        path
        for path in _files_under(folder)
        if read.isdisjoint((path, path.parent))
        and path.suffix.lower() not in DATA_SUFFIXES
        and not path.name.startswith(("._", ".DS_Store"))
    ]


def passed_over_notes(folder: Path, paths: list[Path]) -> list[str]:
    """One for each file type, so that many thumbnails cannot hide one video."""
    by_suffix = defaultdict[str, list[str]](list)
    for path in sorted(paths):
        by_suffix[path.suffix.lower()].append(path.relative_to(folder).as_posix())
    return [
        f"Not searched for fire: {', '.join(names[:MAX_NAMES])}"
        + (f" and {len(names) - MAX_NAMES} more." if len(names) > MAX_NAMES else ".")
        for names in by_suffix.values()
    ]


def _files_under(folder: Path) -> list[Path]:
    """With the folders that were not entered: links, and those that cannot be read."""
    found: list[Path] = []
    walk = os.walk(folder, onerror=lambda error: found.append(Path(error.filename)))
    for parent, folders, files in walk:
        found += [Path(parent, name) for name in files]
        found += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
    return found
