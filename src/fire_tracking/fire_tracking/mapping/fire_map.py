"""The fire map. A small fire is a group of seats, and a long one is a line; never both."""

from dataclasses import replace

import numpy as np

from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.geometry.points import surrounded, within
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.localization.sighting import Sighting
from fire_tracking.mapping.fire import Action, Fire, OperatorCommand, confidence
from fire_tracking.mapping.fire_list import FireList
from fire_tracking.mapping.lines import Line, Lines
from fire_tracking.mapping.seat_map import SMOKE_LINK_M, TENTATIVE_S, SeatMap

# A line's position stays where it is unless another point is this much nearer to its middle.
SWITCH_SHARE, SWITCH_M = 0.7, 2.0
# A point that is never seen counts as this much farther from the middle.
FLICKER_M = 40.0


class FireMap:
    def __init__(self, settings: GroundSettings, last_id: int) -> None:
        self.settings, self.list = settings, FireList(last_id)
        self.clear()

    def clear(self) -> None:
        self.list.fires.clear()
        self.small, self.long = SeatMap(self.settings, self.list), Lines(self.settings)

    def settle(self, added_sigma_m: float, back_s: float) -> None:
        """After a jump of `map`, or a step of the clock, which all times then take too."""
        self.small.settle(added_sigma_m, back_s)
        self.long.settle(added_sigma_m, back_s)
        self.describe_lines()

    def update(self, sighting: Sighting) -> Ints:
        """Gives the key of each ray's seat, or -1."""
        seen, rays = self.long.update(sighting), sighting.rays
        # A box slides along a line as the picture does, so it locates nothing there.
        compact = ~np.isin(rays.track_ids, list(self.long.on_line))
        keys = np.full(len(rays), -1)
        keys[compact] = self.small.update(sighting, rays[compact], self._near_a_line)
        for key in sorted(seen):
            if key in self.long.lines:
                self._confirm(key, sighting)
        for key, line in list(self.long.lines.items()):
            if not line.fire_id and key not in seen:
                unseen_s = sighting.time_s - self.long.points_of(key).last_s.max()
                if unseen_s > TENTATIVE_S:
                    self.long.forget(key)
        self._replace_smoke()
        return keys

    def apply(self, command: OperatorCommand) -> None:
        """A fire that is out must prove itself again to relight."""
        fire_id, action = command.fire_id, command.action
        seats, rows = self.small.seats, self.small.seats.fire_ids == fire_id
        lines = [line for line in self.long.lines.values() if line.fire_id == fire_id]
        if action == Action.DISMISS:
            self.list.dismissed[fire_id] = self.list.fires[fire_id].radius_m
        elif action == Action.DECLARE_OUT:
            seats.out[rows], seats.seen_s[rows] = True, 0
            for line in lines:
                line.out, line.evidence_s = True, 0
        elif action == Action.REINSTATE:
            self.list.dismissed.pop(fire_id, None)
        else:
            seats.vetoed[rows] = action == Action.VETO
            for line in lines:
                line.vetoed = action == Action.VETO
        self._describe(fire_id)

    def candidates(self) -> list[Fire]:
        """What has been seen and is not confirmed, or was dismissed."""
        lines = [self._fire(key) for key, line in self.long.lines.items() if not line.fire_id]
        dismissed = [fire for i in self.list.dismissed if (fire := self.list.fires.get(i))]
        return [*dismissed, *lines, *self.small.candidates()]

    def describe_lines(self) -> None:
        for key, line in self.long.lines.items():
            if line.fire_id:
                self.list.put(self._fire(key))

    def _describe(self, fire_id: int) -> None:
        if (self.small.seats.fire_ids == fire_id).any():
            self.small.describe([fire_id])
        else:
            self.describe_lines()

    def _near_a_line(self, positions: Floats, distances_m: Floats) -> Flags:
        burning = [key for key, line in self.long.lines.items() if line.fire_id and not line.out]
        points = self.long.points.positions[np.isin(self.long.points.keys, burning)]
        return within(positions, points, distances_m)

    def _confirm(self, key: int, sighting: Sighting) -> None:
        line, proven = self.long.lines[key], self.settings.confirm_s
        if line.evidence_s >= proven or (line.fire_id and not line.out):
            line.out = False
            self._take_seats(key, sighting)
        if ids := (line.joined_ids | {line.fire_id}) - {0}:
            told = any(self.list.is_burning(fire_id, sighting.time_s) for fire_id in ids)
            line.fire_id, line.joined_ids = self.list.join(ids), set()
            self.list.put(self._fire(key), alert=not told)
        elif line.evidence_s >= proven:
            line.fire_id = self.list.new_id()
            self.list.put(self._fire(key), alert=True)

    def _take_seats(self, key: int, sighting: Sighting) -> None:
        """Small fires that the line touches or goes round, or whose tracks are on it, join it."""
        seats, points = self.small.seats, self.long.points_of(key)
        touched = within(seats.positions, points.positions, self.settings.link_m + seats.radii_m)
        touched |= surrounded(seats.positions, points.positions)
        tracks = [track for track in self.long.on_line if self.long.key_of(track) == key]
        rows = self.small.rows_of(np.array(tracks, int))
        touched[rows[rows >= 0]] = True
        touched &= seats.kinds == Kind.FIRE
        if not touched.any():
            return
        for fire_id in set(seats.fire_ids[touched].tolist()) - {0}:
            fire = self.list.fires[fire_id]
            self.long.lines[key].take_in(Line(fire.first_s, fire_id, vetoed=fire.vetoed))
            touched |= seats.fire_ids == fire_id
            if not fire.out:
                apart = ~within(fire.points.positions, points.positions, self.settings.link_m / 2)
                self.long.extend(key, fire.points[apart], sighting.pose.position)
        self.small.seats = seats[~touched]

    def _replace_smoke(self) -> None:
        """Flames found where a plume was located are the same fire, under the older id."""
        seats = self.small.seats
        for plume_id in set(seats.fire_ids[seats.kinds == Kind.SMOKE].tolist()) - {0}:
            position = self.list.fires[plume_id].position[None]
            flames = (f for f in self.list.fires.values() if f.kind == Kind.FIRE and not f.out)
            near = [
                f.id
                for f in flames
                if not f.dismissed and within(position, f.points.positions, SMOKE_LINK_M)[0]
            ]
            if near:
                seats, flame_id = self.small.seats, min(near)
                kept = self.list.join({flame_id, plume_id})
                self.small.seats = seats = seats[seats.fire_ids != plume_id]
                seats.fire_ids[seats.fire_ids == flame_id] = kept
                for line in self.long.lines.values():
                    line.fire_id = kept if line.fire_id == flame_id else line.fire_id
                self._describe(kept)
                self.list.alerts = [
                    replace(fire, id=kept) if fire.id == flame_id else fire
                    for fire in self.list.alerts
                    if fire.id != plume_id
                ]

    def _fire(self, key: int) -> Fire:
        line, points = self.long.lines[key], self.long.points_of(key)
        flat = points.positions[:, :2]
        off_m = np.linalg.norm(flat - flat.mean(0), axis=1) + FLICKER_M * (1 - points.support)
        row = off_m.argmin()
        if before := self.list.fires.get(line.fire_id):
            stay = np.linalg.norm(flat - before.position[:2], axis=1).argmin()
            row = row if off_m[row] < SWITCH_SHARE * off_m[stay] - SWITCH_M else stay
        return Fire(
            id=line.fire_id,
            kind=Kind.FIRE,
            position=points.positions[row],
            covariance=points.covariances[row],
            points=points,
            confidence=confidence(line.evidence_s, self.settings.confirm_s, line.fire_id > 0),
            first_s=line.first_s,
            last_s=float(points.last_s.max()),
            trusted=line.trusted,
            vetoed=line.vetoed,
            out=line.out,
            burnt=tuple(line.burnt.tiles),
        )
