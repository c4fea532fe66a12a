"""`firetrack simulate` and `firetrack convert`."""

from pathlib import Path
from typing import Any

from fire_perception.mot.sequence import Sequence
from fire_tracking.devtools.convert import convert
from fire_tracking.display import exhaust
from fire_tracking.inputs.config import read_settings
from fire_tracking.settings import Settings


def simulate_flight(out: Path, pairs: list[str], options: dict[str, Any]) -> None:
    from fire_tracking.devtools.simulator.flight import Flight
    from fire_tracking.devtools.simulator.sequence import write_flight

    flight = Flight(read_settings(Settings, None, pairs, options).simulator)
    exhaust("Flying", write_flight(flight, out), len(flight.times_s))
    convert_sequence(out, out / "flight", None)
    print(f"Try: firetrack run {out} --dem {out / 'dem.tif'} --video")


def convert_sequence(folder: Path, out: Path, first_frame: int | None) -> None:
    settings = read_settings(Settings, options={"camera.source": folder})
    exhaust("Writing the bag", convert(settings, out, first_frame), Sequence(folder).length or None)
    print(f"Wrote {out}")
