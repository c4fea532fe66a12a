"""What an input folder holds: the videos to process, and the files that are passed over."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fire_perception.sources.images import files_in_order
from fire_perception.sources.video import VIDEO_SUFFIXES
from fire_tracking.outputs.manifest import is_listed

# Logs, settings and results, which hold no pictures.
DATA_SUFFIXES = (".srt", ".csv", ".ulg", ".txt", ".yaml", ".json", ".geojson", ".kml", ".html")
MAX_NAMES = 10


def videos_in(folder: Path) -> list[Path]:
    """Without the marked-up ones of earlier runs."""
    videos = files_in_order(_files_under(folder), VIDEO_SUFFIXES)
    return [video for video in videos if not is_listed(video.parent, video)]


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
