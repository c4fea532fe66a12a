"""The confirmed fires by id, and what has been told of them."""

from dataclasses import replace

from fire_tracking.mapping.fire import Fire

# Flames where none were seen for this long are news, and raise an alert again.
REALERT_S = 6 * 3600.0
# A dismissed thing is a fire after all once its radius has doubled and grown by this much more.
GROWTH_M = 3.0


class FireList:
    def __init__(self, last_id: int) -> None:
        self.last_id, self.fires = last_id, dict[int, Fire]()
        self.alerts: list[Fire] = []
        # By each id that is gone, the older fire that it joined.
        self.merged: dict[int, int] = {}
        # By each dismissed fire, its radius then.
        self.dismissed: dict[int, float] = {}

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def is_burning(self, fire_id: int, now_s: float) -> bool:
        """Whether it has been told of, so that seeing it is no news."""
        fire = self.fires.get(fire_id)
        return fire is not None and not fire.out and fire.last_s > now_s - REALERT_S

    def join(self, fire_ids: set[int]) -> int:
        """The oldest id stays. A real fire that meets a dismissed one is not dismissed."""
        kept = min(fire_ids)
        if not fire_ids <= self.dismissed.keys():
            self.dismissed.pop(kept, None)
        for fire_id in fire_ids - {kept}:
            self.merged[fire_id] = kept
            self.fires.pop(fire_id, None)
            self.dismissed.pop(fire_id, None)
        return kept

    def put(self, fire: Fire, alert: bool = False) -> None:
        if (radius_m := self.dismissed.get(fire.id)) is not None:
            alert = fire.radius_m > 2 * radius_m + GROWTH_M
            if alert:
                del self.dismissed[fire.id]
            else:
                fire = replace(fire, dismissed_radius_m=radius_m)
        self.fires[fire.id] = fire
        self.merged.pop(fire.id, None)
        if alert and not fire.out:
            self.alerts.append(fire)
