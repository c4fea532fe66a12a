"""The XMP tags of a picture, however its maker nests and spells them."""

import math
import re
from pathlib import Path

# Thermal JPEGs keep their raw data before their XMP.
HEAD_BYTES = 1 << 22
# Cameras write XML that parsers refuse, with undeclared prefixes and stray bytes.
_TAG = re.compile(r"""(?<![\w/-])([\w-]{1,40}:\w{1,60})(?:\s*=\s*["']|>)([^"'<>]*)""")


class Xmp:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tags: dict[str, str] = {}
        for name, value in _TAG.findall(text):
            if value.strip():
                self.tags.setdefault(name, value.strip())

    @classmethod
    def of(cls, path: Path) -> "Xmp":
        """Every packet near the start of the file, in which some cameras put two."""
        with path.open("rb") as file:
            parts = file.read(HEAD_BYTES).split(b"http://ns.adobe.com/xap/1.0/\0")[1:]
        # A packet is UTF-8, which never holds the byte that starts JPEG's next segment.
        return cls("".join(part.partition(b"\xff")[0].decode(errors="replace") for part in parts))

    def inside(self, name: str) -> "Xmp":
        """The fields of a structure, without those of others that have the same names."""
        rest = self.text.partition(f"<{name}")[2]
        return Xmp(re.split(f"/>|</{name}", rest, maxsplit=1)[0])

    def numbers(self, name: str) -> list[float]:
        """A list with commas, after any date and semicolon. Parrot writes fractions."""
        try:
            parts = (part.partition("/") for part in self.tags[name].rpartition(";")[2].split(","))
            values = [float(top) / float(bottom or 1) for top, _, bottom in parts]
        except (KeyError, ValueError, ZeroDivisionError):
            return []
        return values if all(map(math.isfinite, values)) else []

    def number(self, *names: str) -> float:
        """The first of these tags that is there; NaN if none is."""
        return next((value for name in names for value in self.numbers(name)), math.nan)
