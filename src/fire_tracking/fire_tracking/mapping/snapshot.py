"""The map at one time. Outputs read this and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fire_tracking.geometry.frames import Origin
from fire_tracking.mapping.coverage import Cell
from fire_tracking.mapping.fire import Fire, Target
from fire_tracking.mapping.front import Front
from fire_tracking.mapping.zones import Exclusions


@dataclass(frozen=True)
class MapSnapshot:
    """Nothing in it is changed afterwards, so any thread may read it.

    All but `alerts` is the whole state, so a reader may skip snapshots. A fire or front that has
    not changed is the same object as in the last one.
    """

    origin: Origin | None = None
    resets: int = 0
    fires: Mapping[int, Fire] = field(default_factory=dict)
    # Seen but not confirmed, with id 0, or dismissed.
    candidates: list[Fire] = field(default_factory=list)
    fronts: Mapping[int, Front] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)
    exclusions: Exclusions = field(default_factory=Exclusions)
    # Raised since the last snapshot, and the number raised in all.
    alerts: tuple[Fire, ...] = ()
    alert_count: int = 0
    # By each id that is gone, the older fire that it joined.
    merged: Mapping[int, int] = field(default_factory=dict)
    last_fire_id: int = 0
    # The ground that the camera has seen, in batches that are only ever added to.
    seen_cells: tuple[list[Cell], ...] = ()

    @property
    def numbered(self) -> dict[int, Fire]:
        """The fires, and those that were dismissed."""
        return {**self.fires, **{fire.id: fire for fire in self.candidates if fire.id}}
