"""Tracks, fires, fronts and targets as ROS messages. `Make` is in fire_perception.messages."""

import heapq
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats
from fire_perception.frame import NS_PER_S
from fire_perception.messages import Make, header_message, status_message, time_message
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.lens import Lens, camera_matrix
from fire_tracking.mapping.fire import BurningPoints, Fire, Motion, Target
from fire_tracking.mapping.front import Front
from fire_tracking.mapping.shapes import one_ring
from fire_tracking.pipeline import Assessment
from fire_tracking.pose.buffer import CameraPose
from fire_tracking.topics import MAP_PERIOD_S, TYPES

MAP_FRAME = "map"
MAX_FRONTS = 100
NOWHERE = np.full(3, np.nan)


def point_message(make: Make, xyz: Floats, kind: str = "Point") -> Any:
    x, y, z = map(float, xyz)
    return make(f"geometry_msgs/msg/{kind}", x=x, y=y, z=z)


def quaternion_message(make: Make, rotation: Floats) -> Any:
    x, y, z, w = Rotation.from_matrix(rotation).as_quat().tolist()
    return make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)


def origin_message(make: Make, origin: Origin | None, resets: int) -> Any:
    return make(
        "fire_msgs/msg/MapOrigin",
        valid=origin is not None,
        latitude=float(origin.latitude_deg) if origin else math.nan,
        longitude=float(origin.longitude_deg) if origin else math.nan,
        height_datum=int(origin is not None and origin.amsl_m is not None),
        altitude=float(origin.to_amsl(0)) if origin else math.nan,
        reset_count=resets,
    )


def camera_pose_message(make: Make, stamp_ns: int, pose: CameraPose, origin: Origin | None) -> Any:
    position, orientation = (
        point_message(make, pose.position),
        quaternion_message(make, pose.map_from_optical),
    )
    return make(
        "fire_msgs/msg/CameraPose",
        header=header_message(make, stamp_ns, MAP_FRAME),
        origin=origin_message(make, origin, pose.fix.resets),
        pose=make("geometry_msgs/msg/Pose", position=position, orientation=orientation),
        position_sigma=float(pose.fix.sigma_m or math.nan),
        dead_reckoning=pose.fix.dead_reckoning,
        height_above_ground=float(pose.fix.above_ground_m),
    )


def camera_info_message(make: Make, header: Any, lens: Lens) -> Any:
    k, d = np.array(camera_matrix(lens)), np.array(lens.distortion or (0.0,) * 5)
    model = "equidistant" if lens.fisheye else "plumb_bob" if len(d) <= 5 else "rational_polynomial"
    whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    return make(
        "sensor_msgs/msg/CameraInfo",
        header=header,
        width=lens.size_wh[0],
        height=lens.size_wh[1],
        distortion_model=model,
        d=d,
        k=k,
        r=np.eye(3).ravel(),
        p=np.column_stack([k.reshape(3, 3), np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=make("sensor_msgs/msg/RegionOfInterest", **whole),
    )


class Outputs:
    """Makes each frame's messages. Those of fires and fronts that have not changed are reused."""

    def __init__(self, make: Make, run_id: str, map_id: str) -> None:
        self.make, self.run_id, self.map_id = make, run_id, map_id
        self._made: dict[str, dict[Any, Any]] = {}
        self._nowhere = self._new_location(NOWHERE, np.full((3, 3), np.nan), NOWHERE)
        self._mapped_s = -math.inf

    def due(self, assessment: Assessment) -> list[tuple[str, Callable[[], Any]]]:
        """The topics that this frame is told on, live or in a bag, and what makes each message."""
        make, snapshot = self.make, assessment.snapshot
        self.assessment, self.snapshot = assessment, snapshot
        pose = assessment.pose_state, assessment.pose_detail
        self.shared = {
            "status": status_message(make, assessment.observation, assessment.dropped, *pose),
            "origin": origin_message(make, snapshot.origin, snapshot.resets),
        }
        due: list[tuple[str, Callable[[], Any]]] = [
            ("fire/tracks", self.tracks),
            ("fire/suppression_targets", self.targets),
            ("fire/fronts", self.fronts),
        ]
        due += [("fire/alerts", partial(self.alert, fire)) for fire in snapshot.alerts]
        if assessment.urgent or abs(assessment.time_s - self._mapped_s) >= MAP_PERIOD_S:
            self._mapped_s = assessment.time_s
            due += [("fire/map", self.map), ("fire/lines", self.lines)]
        return due

    def tracks(self) -> Any:
        tracks, located = self.assessment.tracks, self.assessment.located
        observation, bearings = self.assessment.observation, self.assessment.bearings
        boxes, velocities = (
            tracks.xyxy_px.astype(np.float32),
            tracks.velocity_px_s.astype(np.float32),
        )
        locations = self._locations(located.positions, located.covariances)
        rows = [
            self.make(
                "fire_msgs/msg/FireTrack",
                id=int(tracks.ids[i]),
                kind=int(tracks.kinds[i]) + 1,
                state=int(tracks.states[i]),
                box=boxes[i],
                score=float(tracks.scores[i]),
                health=float(tracks.health[i]),
                age=float(tracks.age_s[i]),
                velocity=velocities[i],
                bearing_valid=math.isfinite(bearings[i, 0]),
                bearing=bearings[i],
                map_bearing_valid=math.isfinite(located.rays[i, 0]),
                map_bearing=located.rays[i],
                fire_id=int(located.fire_ids[i]),
                location=locations[i],
            )
            for i in range(len(tracks))
        ]
        return self.make(
            TYPES["fire/tracks"],
            header=header_message(self.make, observation.stamp_ns, self.assessment.frame_id),
            run_id=self.run_id,
            source_width=observation.source_wh[0],
            source_height=observation.source_wh[1],
            tracks=rows,
            **self.shared,
        )

    def map(self) -> Any:
        fires = self._each(self.snapshot.fires.values(), self._fire)
        candidates = [self._fire(fire) for fire in self.snapshot.candidates]
        return self._on_map("fire/map", fires=fires, candidates=candidates)

    def alert(self, fire: Fire) -> Any:
        return self._on_map("fire/alerts", fires=[self._fire(fire)], candidates=[])

    def fronts(self) -> Any:
        return self._on_map("fire/fronts", fronts=self._each(self._newest(), self._front))

    def lines(self) -> Any:
        lines = [line for some in self._each(self._newest(), self._lines) for line in some]
        return self._on_map("fire/lines", lines=lines)

    def targets(self) -> Any:
        return self._on_map(
            "fire/suppression_targets", targets=self._each(self.snapshot.targets, self._target)
        )

    def _newest(self) -> list[Front]:
        """Fronts go out with every frame, so they must stay few however long the flight."""
        return heapq.nlargest(MAX_FRONTS, self.snapshot.fronts.values(), lambda f: f.fire.last_s)

    def _on_map(self, topic: str, **fields: Any) -> Any:
        header = header_message(self.make, self.assessment.observation.stamp_ns, MAP_FRAME)
        return self.make(TYPES[topic], header=header, map_id=self.map_id, **self.shared, **fields)

    def _each(self, items: Any, convert: Any) -> list[Any]:
        old = self._made.get(convert.__name__, {})
        made = self._made[convert.__name__] = {
            item: old.get(item) or convert(item) for item in items
        }
        return list(made.values())

    def _time(self, time_s: float) -> Any:
        return time_message(self.make, round(time_s * NS_PER_S))

    def _locations(self, positions: Floats, covariances: Floats) -> list[Any]:
        origin, known = self.snapshot.origin, np.isfinite(positions[:, 0])
        earth = np.full(positions.shape, np.nan)
        if origin and known.any():
            earth[known] = np.column_stack(
                [origin.to_lonlat(positions[known]), positions[known, 2] + origin.to_amsl(0)]
            )
        rows = zip(known, positions, covariances, earth, strict=True)
        return [self._new_location(*row) if valid else self._nowhere for valid, *row in rows]

    def _location(self, position: Floats | None, covariance: Floats) -> Any:
        return (
            self._nowhere
            if position is None
            else self._locations(position[None], covariance[None])[0]
        )

    def _new_location(self, position: Floats, covariance: Floats, lon_lat_amsl: Floats) -> Any:
        longitude, latitude, altitude = lon_lat_amsl.tolist()
        return self.make(
            "fire_msgs/msg/Location",
            valid=math.isfinite(position[0]),
            position=position,
            covariance=covariance.ravel(),
            latitude=latitude,
            longitude=longitude,
            altitude=altitude,
            height_datum=int(math.isfinite(altitude)),
        )

    def _fire(self, fire: Fire) -> Any:
        return self.make(
            "fire_msgs/msg/Fire",
            id=fire.id,
            kind=fire.kind + 1,
            location=self._location(fire.position, fire.covariance),
            radius=fire.radius_m,
            first_seen=self._time(fire.first_s),
            last_seen=self._time(fire.last_s),
            declared_out=fire.out,
            vetoed=fire.vetoed,
            confidence=fire.confidence,
            dismissed=fire.dismissed,
            circles=fire.circles.astype(np.float32).ravel(),
        )

    def _ring(self, area: shapely.Geometry, up_m: float) -> Any:
        corners = shapely.get_coordinates(one_ring(area).exterior)[:-1]
        points = [
            point_message(self.make, np.append(corner, up_m), "Point32") for corner in corners
        ]
        return self.make("geometry_msgs/msg/Polygon", points=points)

    def _front(self, front: Front) -> Any:
        fire, spread = front.fire, front.spread
        return self.make(
            "fire_msgs/msg/FireFront",
            fire_id=fire.id,
            outline=self._ring(front.outline, fire.position[2]),
            forecast=self._ring(front.forecast, fire.position[2]),
            forecast_time=front.settings.forecast_s,
            area=front.outline.area,
            motion=int(spread.motion),
            spread_rate=spread.rate_m_s,
            spread_rate_sigma=spread.rate_sigma_m_s,
            spread_direction=spread.direction_rad,
            spread_direction_sigma=spread.direction_sigma_rad,
            head=self._location(front.head, fire.covariance),
            spot_fire_of=front.spot_of,
        )

    def _lines(self, front: Front) -> list[Any]:
        return [self._line(front, line) for line in front.lines]

    def _line(self, front: Front, line: BurningPoints) -> Any:
        last_s, (east, north) = front.fire.last_s, line.velocities.T
        known = line.spread_known(last_s) & (front.spread.motion != Motion.UNKNOWN)
        moving = known & line.spreading(last_s)
        values = {
            "age": last_s - line.last_s,
            "spread_rate": np.where(known, np.hypot(east, north) * moving, np.nan),
            "spread_rate_sigma": np.where(known, line.rate_sigmas, np.nan),
            "spread_direction": np.where(moving, np.arctan2(north, east), np.nan),
        }
        return self.make(
            "fire_msgs/msg/FlameLine",
            fire_id=front.fire.id,
            points=[point_message(self.make, point, "Point32") for point in line.positions],
            last_seen=self._time(last_s),
            **{name: value.astype(np.float32) for name, value in values.items()},
        )

    def _target(self, target: Target) -> Any:
        return self.make(
            "fire_msgs/msg/SuppressionTarget",
            fire_id=target.fire_id,
            reason=int(target.reason),
            aim=self._location(target.position, target.covariance),
            error_radius=target.error_radius_m,
            lead=target.lead_m,
            last_seen=self._time(target.last_s),
            expires=self._time(target.expires_s),
            line_direction=target.line_direction_rad,
        )
