"""The tracker's settings, and the presets that choose among its parts."""

from typing import Any, Literal

from pydantic import model_validator

from fire_perception.settings import Group, setting

Preset = Literal["fire", "paper", "generic", "ocsort"]

_OCSORT: dict[str, Any] = {
    "camera_motion": False,
    "tc": False,
    "pfm": False,
    "has": False,
    "vtg": False,
    "second_look": False,
    "high_score": 0.6,
    "low_score": 0.6,
    "start_score": 0.6,
    "start_overlap": 1.0,
    "confirm_hits": 3,
    "confirm_margin": 0.0,
    "keep_score": 0.0,
    "shown_overlap": 1.0,
    "same_place_iou": 1.0,
    "fit_boxes": False,
    "reconfirm": True,
    "lifetime_s": 1.0,
    "min_iou": 0.3,
    "low_iou": 0.5,
    "box_margin": 0.0,
    "score_weight": 0.0,
    "reach_sizes": 0.0,
    "direction_weight": 0.2,
    "position_noise": 30.0,
    "acceleration_noise": 270.0,
    "size_noise": 10.0,
    "momentum_s": 100.0,
    "smooth_boxes": False,
    "wide_colours": False,
    "cues_for_weak": True,
}
PRESETS: dict[str, dict[str, Any]] = {
    "fire": {},
    "ocsort": _OCSORT,
    "paper": _OCSORT
    | {"tc": True, "pfm": True, "has": True, "vtg": True, "low_score": 0.1, "reconfirm": False},
    "generic": _OCSORT
    | {
        "camera_motion": True,
        "tc_model": "generic",
        "low_score": 0.1,
        "start_score": 0.7,
        "start_overlap": 0.8,
        "min_iou": 0.2,
        "low_iou": 0.45,
        "height_modulated": True,
        "score_weight": 0.7,
        "direction_weight": 0.1,
        "acceleration_noise": 150.0,
        "smooth_boxes": True,
        "reconfirm": False,
    },
}


class TrackerSettings(Group):
    preset: Preset = setting(
        "fire",
        "Sets the defaults below. fire: ours. paper: AO-OCSORT with none of our additions. "
        "generic: ours without the fire-specific parts. ocsort: plain OC-SORT.",
    )
    camera_motion: bool = setting(True, "Take the camera's motion out of the tracks'.")
    tc: bool = setting(True, "Temporal correlation: a learnt match of a box to a track's motion.")
    pfm: bool = setting(True, "Physical feature modelling: a flame's colour, contour and flow.")
    has: bool = setting(True, "Hierarchical association: simple scenes first, duplicates dropped.")
    vtg: bool = setting(True, "Virtual trajectories: a marked box while the detector misses.")
    wide_colours: bool = setting(True, "PFM: widen the paper's range of flame colours.")
    fit_boxes: bool = setting(
        True, "PFM: draw small boxes in to the flame's contour, if their model says they are loose."
    )
    cues_for_weak: bool = setting(False, "Use TC and PFM for boxes below high_score too.")
    tc_model: str = setting("fire", "TC's weights: `fire`, `generic` or an ONNX file.")

    second_look: bool = setting(
        True, "Show a track only once a classifier has checked it at full resolution."
    )
    second_look_model: str = setting(
        "", "That classifier's ONNX file, in place of the shipped one."
    )

    high_score: float = setting(0.5, "Boxes from this score are matched first.", 0, 1)
    low_score: float = setting(0.1, "Boxes from this score can continue a track.", 0, 1)
    start_score: float = setting(
        0.55, "Boxes from this score can start a track; 0.7 of it with the second look.", 0, 1
    )
    start_overlap: float = setting(
        0.25, "No track starts with more than this share of it on a matched or better box.", 0, 1
    )
    confirm_hits: int = setting(3, "Frames in a row before a track is reported.", 1, 100)
    confirm_margin: float = setting(
        0.15,
        "Its mean score must also pass start_score by this, over the root of its frames.",
        0,
        5,
    )
    keep_score: float = setting(0.25, "A track whose recent mean score is less is not shown.", 0, 1)
    shown_overlap: float = setting(
        0.35, "Nor is one with more than this share of it under better tracks; 1 shows all.", 0, 1
    )
    reconfirm: bool = setting(False, "Ask for as many frames again after every miss.")
    lifetime_s: float = setting(3.0, "How long an unseen track can be recovered.", 0, 600)

    same_place_iou: float = setting(
        0.4, "From this overlap, boxes of any score are matched before all others.", 0.01, 1
    )
    min_iou: float = setting(0.25, "The least overlap of a match.", 0.01, 1)
    low_iou: float = setting(0.35, "The same for a box below high_score.", 0.01, 1)
    box_margin: float = setting(
        0.1, "Boxes grow by this share a side before overlap is taken.", 0, 3
    )
    reach_sizes: float = setting(
        1.7, "A box left over may still take a track this many box sizes away.", 0, 20
    )
    height_modulated: bool = setting(False, "Weigh overlap by how well the heights agree.")
    direction_weight: float = setting(0.0, "The weight of keeping the direction of motion.", 0, 5)
    score_weight: float = setting(0.5, "The weight of keeping the detector's score.", 0, 5)
    tc_weight: float = setting(0.5, "The weight of TC in a match.", 0, 5)
    pfm_weight: float = setting(0.2, "The weight of PFM in a match; the paper's beta.", 0, 5)
    missed_penalty: float = setting(0.1, "How much less a track that was missed counts.", 0, 5)
    simple_iou: float = setting(
        0.5, "HAS: a lone track that overlaps a box this much is simple.", 0, 1
    )
    duplicate_iou: float = setting(0.6, "HAS: a box this much on a matched one is dropped.", 0, 1)
    virtual_s: float = setting(1.0, "VTG: health falls to zero over this time unseen.", 0.01, 60)
    min_health: float = setting(0.6, "VTG: virtual boxes are reported from this health.", 0, 1)

    position_noise: float = setting(20.0, "Kalman: wander of a centre, in box variances/s.", 0, 1e6)
    acceleration_noise: float = setting(30.0, "Kalman: of its velocity, in variances/s³.", 0, 1e8)
    size_noise: float = setting(10.0, "Kalman: of a box's size, in variances/s.", 0.001, 1e6)
    momentum_s: float = setting(0.5, "An unseen track coasts for about this long.", 0.01, 1000)
    smooth_boxes: bool = setting(True, "Report the filtered box, not the detector's.")

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return PRESETS.get(str(given.get("preset", "fire")), {}) | given
