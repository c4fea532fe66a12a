"""Telling a bag from other input, without loading the library that reads it."""

from pathlib import Path

from fire_perception.sources.images import files_in_order

BAG_SUFFIXES = (".bag", ".mcap", ".db3")


def bag_parts(path: Path) -> list[Path]:
    """The bags that `path` is or holds, in order. A folder that lost its metadata gives its
    files.
    """
    if not path.is_dir():
        return [path] if path.suffix.lower() in BAG_SUFFIXES and path.exists() else []
    if (path / "metadata.yaml").exists():
        return [path]
    inner = sorted(folder for folder in path.glob("part_*") if folder.is_dir())
    return files_in_order(path.iterdir(), BAG_SUFFIXES) or [
        part for folder in inner for part in bag_parts(folder)
    ]
