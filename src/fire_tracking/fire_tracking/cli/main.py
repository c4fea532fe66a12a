"""The commands and their options. Each imports its work only when run, so that --help is quick."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fire_perception.command_line import hide_secrets_from_ps
from fire_perception.errors import BAD_INPUT, InputError, one_line
from fire_tracking.cli.bench import bench

app = typer.Typer(
    help="Detects, tracks and locates forest fires in a drone's pictures.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # Its tracebacks would show local variables, which can hold a stream's password.
    pretty_exceptions_enable=False,
)
app.add_typer(bench, name="bench")

Config = Annotated[Path | None, Option(metavar="YAML", help="A file of settings.")]
Pairs = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="One setting; see `firetrack settings`."),
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="An ONNX detector in place of the shipped one.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
FirstFrame = Annotated[
    int | None,
    Option(min=0, max=1, help="The truth's first frame number, if it has no box there to tell by."),
]


@app.command()
def run(
    source: Annotated[
        str,
        Argument(
            metavar="INPUT", help="A video, stream URL, bag, or folder of pictures or videos."
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the results. Default: a new folder in out/.")
    ] = None,
    video: Annotated[bool, Option("--video", help="Also write a marked-up video.")] = False,
    bag: Annotated[bool, Option("--bag", help="Also write the results as a ROS 2 bag.")] = False,
    preset: Annotated[
        str | None, Option(metavar="fire|paper|generic|ocsort", help="The tracker.")
    ] = None,
    telemetry: Annotated[
        Path | None, Option(metavar="FILE", help="A flight log: SRT, CSV, ULog, .bin or .tlog.")
    ] = None,
    camera_info: Annotated[
        Path | None, Option(metavar="YAML", help="A ROS camera calibration.")
    ] = None,
    hfov: Annotated[
        float | None, Option(metavar="DEGREES", help="The horizontal field of view.")
    ] = None,
    dem: Annotated[Path | None, Option(metavar="GEOTIFF", help="An elevation model.")] = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Stored boxes, in place of the detector.")
    ] = None,
    camera_motion: Annotated[
        Path | None, Option(metavar="FILE", help="Stored camera motion.")
    ] = None,
    model: Model = None,
    fps: Annotated[
        float | None, Option(metavar="N", help="An image folder's frame rate. Default: 30.")
    ] = None,
    config: Config = None,
    pairs: Pairs = None,
    overwrite: Overwrite = False,
) -> None:
    """Track the fires in a recording and, with a flight log, map them."""
    from fire_tracking.cli.run import run_job
    from fire_tracking.inputs.config import read_settings
    from fire_tracking.offline import Job
    from fire_tracking.outputs.results import default_folder
    from fire_tracking.settings import Settings

    options = {
        "camera.source": source,
        "camera.fps": fps,
        "detector.model": model,
        "tracker.preset": preset,
        "pose.calibration": camera_info,
        "pose.hfov_deg": hfov,
        "ground.dem": dem,
    }
    settings = read_settings(Settings, config, pairs or (), options)
    run_job(
        Job(
            settings,
            out or default_folder(source),
            telemetry,
            detections,
            camera_motion,
            video,
            bag,
            overwrite,
        )
    )


@app.command()
def detect(
    images: Annotated[Path, Argument(help="A picture, a folder of pictures, or a COCO file.")],
    out: Annotated[Path, Option(metavar="FILE", help="For the boxes, as COCO results.")],
    min_score: Annotated[
        float | None, Option(metavar="S", help="Drop boxes below this. Default: 0.01.")
    ] = None,
    masks: Annotated[
        bool, Option("--masks", help="Give each flame's pixels too, as a COCO segmentation.")
    ] = False,
    model: Model = None,
    config: Config = None,
    pairs: Pairs = None,
    overwrite: Overwrite = False,
) -> None:
    """Find flames (category 1) and smoke (category 2) in still pictures."""
    from fire_tracking.cli.detect import detect_pictures
    from fire_tracking.inputs.config import read_settings
    from fire_tracking.settings import Settings

    options = {"detector.model": model, "detector.min_score": min_score}
    detector = read_settings(Settings, config, pairs or (), options).detector
    detect_pictures(images, out, detector, masks, overwrite)


@app.command("eval")
def evaluate(
    truth: Annotated[
        Path, Argument(help="A truth file, a bag, a COCO file, or a folder of sequences or masks.")
    ],
    tracks: Annotated[Path, Argument(help="A tracks file, a folder of them, or COCO results.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    first_frame: FirstFrame = None,
) -> None:
    """Score tracks with TrackEval, or boxes and masks with pycocotools."""
    from fire_tracking.cli.evaluate import print_scores

    print_scores(truth, tracks, as_json, first_frame)


@app.command()
def simulate(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the sequence.")],
    seed: Annotated[
        int | None, Option(metavar="N", help="Chooses the land, fire and flight.")
    ] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Default: 20.")] = None,
    pairs: Pairs = None,
) -> None:
    """Fly over a simulated forest fire, and keep the pictures and the truth."""
    from fire_tracking.cli.make_data import simulate_flight

    simulate_flight(out, pairs or [], {"simulator.seed": seed, "simulator.seconds": seconds})


@app.command()
def convert(
    sequence: Annotated[Path, Argument(help="A FireMOT or MOTChallenge sequence folder.")],
    out: Annotated[Path, Option(metavar="BAG", help="A new rosbag2 folder.")],
    first_frame: FirstFrame = None,
) -> None:
    """Turn a sequence into a ROS 2 bag, with its truth."""
    from fire_tracking.cli.make_data import convert_sequence

    convert_sequence(sequence, out, first_frame)


@app.command()
def train(
    data: Annotated[
        Path, Argument(help="A COCO, YOLO, VOC, MOTChallenge or mask folder, or a COCO file.")
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="For the model. A run found there is resumed.")
    ],
    tc: Annotated[
        bool, Option("--tc", help="Train the tracker's TC network, not the detector.")
    ] = False,
    second_look: Annotated[
        bool, Option("--second-look", help="Train the second look, not the detector.")
    ] = False,
    steps: Annotated[int | None, Option(metavar="N", help="Batches to train on.")] = None,
    config: Config = None,
    pairs: Pairs = None,
) -> None:
    """Train a detector or the second look on labelled pictures, or TC on tracks."""
    from fire_tracking.cli.train import train_detector, train_second_look, train_tc

    (train_tc if tc else train_second_look if second_look else train_detector)(
        data, out, config, [*(pairs or ()), *([f"steps={steps}"] * (steps is not None))]
    )


@app.command()
def export(
    checkpoint: Annotated[Path, Argument(help="A checkpoint.pt that `train` wrote.")],
    out: Annotated[Path, Option(metavar="FILE", help="The ONNX model to write.")],
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Its data, to calibrate scores and write an 8-bit model too."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a training checkpoint as an ONNX model."""
    from fire_tracking.cli.train import export_checkpoint

    export_checkpoint(checkpoint, out, data, overwrite)


@app.command()
def demo(
    video: Annotated[
        str | None, Argument(help="Your own clip, in place of the simulated flight.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the results.")] = Path("out/demo"),
    seconds: Annotated[int, Option(min=1, max=3000, help="How long to orbit.")] = 40,
) -> None:
    """Fly the node graph around a simulated fire, in closed loop."""
    from fire_tracking.cli.demo import show

    show(out, video, seconds)


@app.command()
def doctor(
    self_test: Annotated[
        bool, Option("--self-test", help="Also run each back end and check it against the CPU.")
    ] = False,
    model: Model = None,
) -> None:
    """Say what is installed, which back end would run, and what to do about the rest."""
    from fire_tracking.cli.doctor import examine

    if not examine(self_test, model):
        raise typer.Exit(1)


@app.command()
def settings(
    form: Annotated[
        str, Option("--format", metavar="yaml|markdown", help="A file for --config, or tables.")
    ] = "yaml",
) -> None:
    """List every setting, with its default, range and meaning."""
    from fire_tracking.cli.reference import settings_markdown, settings_yaml

    print(settings_markdown() if form == "markdown" else settings_yaml(), end="")


def main() -> None:
    hide_secrets_from_ps()
    # The matrices here are tiny, and a pool of BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("firetrack")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except (InputError, OSError) as error:
        print(f"firetrack: {one_line(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
