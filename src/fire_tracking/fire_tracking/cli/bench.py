"""`firetrack bench`."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fire_perception.errors import InputError, needs_ros
from fire_tracking.display import exhaust, table

bench = typer.Typer(help="Measure accuracy and speed, beside other trackers.", no_args_is_help=True)

Peers = Annotated[
    Path | None,
    Option(
        metavar="PYTHON", help="The Python of an environment with `trackers` and `ultralytics`."
    ),
]
Work = Annotated[
    Path, Option(metavar="DIR", help="Keeps the sequences and detections for next time.")
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="An ONNX detector in place of the shipped one.")
]
SHOWN = ("HOTA", "DetA", "AssA", "MOTA", "IDF1", "IDSW")


def _print(title: str, rows: dict[str, Any], timed: bool = False) -> None:
    shown = {
        name: {key: row[key] for key in SHOWN}
        | ({"µs a frame": round(1e3 * row["ms"])} if timed else {})
        for name, row in rows.items()
    }
    print(f"\n{title}\n\n{table(shown)}", flush=True)


@bench.command()
def tracking(
    work: Work = Path("out/bench"),
    pictures: Annotated[
        Path | None, Option(metavar="COCO", help="Real pictures to fly a virtual camera over.")
    ] = None,
    clip: Annotated[
        Path | None, Option(metavar="VIDEO", help="A real clip, with CLIP.gt.txt beside it.")
    ] = None,
    peers: Peers = None,
    tries: Annotated[
        int, Option(min=1, help="Settings tried for each tracker on the tuning set.")
    ] = 16,
    model: Model = None,
) -> None:
    """The ablation on fire, with each peer tuned on a tuning set and scored on a test set."""
    from fire_perception.mot.sequence import sequences_in
    from fire_perception.settings import DetectorSettings
    from fire_tracking.devtools.benchmarks import tracking_bench as rig
    from fire_tracking.devtools.benchmarks.fire_sets import build_sets

    exhaust("Making the sequences", build_sets(work, pictures, clip), None)
    detector = DetectorSettings(model=str(model or ""))

    def cases(folder: Path) -> list[rig.Case]:
        return rig.prepare(sequences_in(folder), work / "detections", detector)

    def best(scores: list[Any]) -> dict[str, float]:
        return max(zip(scores, knobs, strict=True), key=lambda pair: pair[0]["HOTA"])[1]

    tune, knobs = cases(work / "tune"), rig.trials(tries)
    plain = best(rig.run_ours(tune, list(map(rig.plain_ocsort, knobs))))
    ours = {"OC-SORT, tuned": rig.plain_ocsort(plain)} | rig.ABLATION
    tuned = (
        {peer: best(rig.run_peer(peers, peer, tune, knobs)) for peer in rig.PEERS} if peers else {}
    )
    for source in sorted((work / "test").iterdir()):
        test = cases(source)
        rows = dict(zip(ours, rig.run_ours(test, list(ours.values())), strict=True))
        if peers:
            rows |= {
                f"{peer}, tuned": rig.run_peer(peers, peer, test, [chosen])[0]
                for peer, chosen in tuned.items()
            }
        _print(f"Test set: {source.name}", rows)


@bench.command()
def sequences(
    folder: Annotated[
        Path, Argument(help="MOTChallenge sequences, such as FireMOT's test folder.")
    ],
    generic: Annotated[
        bool,
        Option("--generic", help="They are not of fire: score the ocsort and generic presets."),
    ] = False,
    work: Work = Path("out/bench"),
    peers: Peers = None,
    model: Model = None,
) -> None:
    """The paper's ablation table on your own sequences, with the peers at their defaults."""
    from fire_perception.mot.sequence import sequences_in
    from fire_perception.settings import DetectorSettings
    from fire_tracking.devtools.benchmarks import tracking_bench as rig

    if not (found := sequences_in(folder)):
        raise InputError(f"{folder}: holds no sequence with gt/gt.txt")
    cases = rig.prepare(found, work / "detections", DetectorSettings(model=str(model or "")))
    ours = rig.GENERIC if generic else rig.ABLATION
    rows = dict(zip(ours, rig.run_ours(cases, list(ours.values())), strict=True))
    if peers:
        rows |= {peer: rig.run_peer(peers, peer, cases, [{}])[0] for peer in rig.PEERS}
    # With pictures, our variants share one measurement of camera motion, which is not timed.
    timed = not any(sequence.images or sequence.video for sequence in found)
    _print(f"{len(cases)} sequences in {folder}", rows, timed)


@bench.command()
def clips(
    videos: Annotated[list[Path], Argument(help="Videos; they need no truth.")],
    peers: Peers = None,
    model: Model = None,
) -> None:
    """How many frames each tracker covers, in how many pieces, and how fast."""
    from fire_perception.detector.loading import load_detector
    from fire_perception.process import tune_for_frames
    from fire_perception.settings import DetectorSettings
    from fire_tracking.devtools.benchmarks.clip_bench import compare_on

    tune_for_frames()
    detector = load_detector(DetectorSettings(model=str(model or "")))
    for video in videos:
        print(f"\n{video.name}\n\n{table(compare_on(video, detector, peers))}", flush=True)


@bench.command()
def alarms(
    videos: Annotated[
        list[Path] | None, Argument(help="Videos, or folders of frames, with no fire or smoke.")
    ] = None,
    fire: Annotated[
        list[Path] | None, Option(metavar="VIDEO", help="One that shows flame; may be repeated.")
    ] = None,
    model: Model = None,
    pairs: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting.")
    ] = None,
) -> None:
    """False tracks and alerts an hour without fire; frames covered and first alert with it."""
    from fire_perception.detector.loading import load_detector
    from fire_perception.process import tune_for_frames
    from fire_tracking.devtools.benchmarks.alarm_bench import coverage, false_alarms, watched
    from fire_tracking.inputs.config import read_settings
    from fire_tracking.settings import Settings

    if not videos and not fire:
        raise InputError("give videos without fire, or --fire VIDEO, or both")
    tune_for_frames()
    settings = read_settings(Settings, None, pairs or (), {"detector.model": model})
    detector = load_detector(settings.detector)
    for title, paths, scored in (("No fire", videos, false_alarms), ("Fire", fire, coverage)):
        cameras = {
            str(p): settings.camera.model_copy(update={"source": str(p)}) for p in paths or ()
        }
        if cameras:
            clips = {name: watched(camera, detector, settings) for name, camera in cameras.items()}
            print(f"\n{title}\n\n{table(scored(clips), 2)}", flush=True)


@bench.command()
def ground(
    flights: Annotated[int, Option(min=1, help="Simulated flights, from seed 2000.")] = 40,
) -> None:
    """How well fires are located, on simulated flights."""
    from fire_tracking.devtools.benchmarks.ground_bench import locate_flights

    seeds = range(2000, 2000 + flights)
    columns = {
        "With elevation model": locate_flights(seeds, True),
        "Without": locate_flights(seeds, False),
    }
    print(
        table(
            {key: {name: row[key] for name, row in columns.items()} for key in columns["Without"]},
            2,
        )
    )


@bench.command()
def lines(
    clip: Annotated[Path | None, Argument(help="A real clip of fire, to lay on the hills.")] = None,
    frame: Annotated[int, Option(min=0, help="The clip's frame to begin at, from 0.")] = 0,
    width_m: Annotated[float, Option(min=10, help="How wide its picture lies.")] = 200,
    flights: Annotated[int, Option(min=1, help="Flights over each fire, from seed 2000.")] = 2,
    true_masks: Annotated[bool, Option(help="Simulated fires without the detector.")] = False,
    model: Model = None,
) -> None:
    """How well flame lines are mapped: from a real clip, or else from simulated fires."""
    from fire_perception.detector.loading import load_detector
    from fire_tracking.devtools.benchmarks import line_bench
    from fire_tracking.inputs.config import read_settings
    from fire_tracking.settings import Settings

    settings = read_settings(Settings, options={"detector.model": model})
    seeds, detector = range(2000, 2000 + flights), load_detector(settings.detector)
    if clip:
        print(table(line_bench.clip_flights(seeds, clip, frame, width_m, detector), 2))
        return
    for shape in line_bench.SHAPES:
        scores = line_bench.simulated_flights(seeds, shape, None if true_masks else detector)
        print(f"{shape.capitalize()}\n\n{table(scores, 2)}\n", flush=True)
    for front_m in (150, 10_000):
        print(f"Mapping a front of {front_m} m: {line_bench.mapping_ms(front_m):.1f} ms a frame")


@bench.command()
def speed(
    video: Annotated[Path, Argument(help="A video, with its SRT beside it to time locating too.")],
    peers: Peers = None,
    peer_model: Annotated[
        Path | None, Option(metavar="MODEL", help="The ultralytics model to race.")
    ] = None,
    rounds: Annotated[int, Option(min=1)] = 5,
) -> None:
    """Frames a second from a file and from memory, and the time of each stage."""
    from fire_perception.process import tune_for_frames
    from fire_tracking.devtools.benchmarks.speed_bench import SpeedBench, spread
    from fire_tracking.inputs.config import read_settings
    from fire_tracking.settings import Settings

    if bool(peers) != bool(peer_model):
        raise InputError("--peers and --peer-model go together")
    tune_for_frames()
    race = SpeedBench(read_settings(Settings, options={"camera.source": video}), peers, peer_model)
    exhaust("Timing", race.rounds(rounds), rounds * len(race.contestants))
    print(f"Frames a second\n\n{table(spread(race.rates))}\n")
    print(
        f"Milliseconds a frame from the file; stages overlap\n\n{table(spread(race.stage_ms), 2)}"
    )


@bench.command()
def latency(
    video: Annotated[Path, Argument(help="A video, which the nodes play at its own rate.")],
    seconds: Annotated[float, Option(min=1, help="How long to measure each way of running.")] = 10,
) -> None:
    """From an image's stamp to its tracks, through the ROS nodes."""
    from fire_perception.process import tune_for_frames

    with needs_ros():
        from fire_tracking.devtools.nodes.latency_bench import WAYS, latencies

    tune_for_frames()
    print(table({name: latencies(video, *way, seconds) for name, way in WAYS.items()}))


@bench.command()
def soak(
    frames: Annotated[int, Option(min=100)] = 200_000,
    parts: Annotated[int, Option(min=1, max=5, help="Each has every fault, and a row.")] = 5,
) -> None:
    """A long flight through the ROS nodes: dropouts, pose gaps, bad frames and a full disk."""
    with needs_ros():
        from fire_tracking.devtools.nodes.soak import Soak

    with tempfile.TemporaryDirectory() as folder:
        flight = Soak(Path(folder), frames, parts)
        exhaust("Flying", flight.frames(), frames)
        boxes, fires = flight.kept()
    print(f"{table(flight.rows)}\n\nTrouble was reported by: {', '.join(sorted(flight.troubles))}")
    print(f"Flame boxes: {flight.boxes} published while the disk had room, {boxes} read back.")
    print(f"Fires: {flight.fires} on the map, {fires} read back.")
