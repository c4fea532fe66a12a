"""`firetrack train` and `firetrack export`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fire_perception.detector.loading import load_detector
from fire_perception.errors import InputError, needs_extra
from fire_perception.mot.sequence import sequences_in
from fire_perception.process import tune_for_frames
from fire_perception.settings import DetectorSettings, validated
from fire_perception.training.datasets.dataset import Dataset, read_dataset
from fire_perception.training.settings import SecondLookSettings, TrainingSettings
from fire_tracking.display import exhaust, progress, table
from fire_tracking.inputs.config import given_values, read_settings

if TYPE_CHECKING:
    from fire_perception.models.layers import Network


def train_detector(data: Path, out: Path, config: Path | None, pairs: list[str]) -> None:
    with needs_extra("train"):
        from fire_perception.training.checkpoint import read_checkpoint, trained_network
        from fire_perception.training.plot import plot_history
        from fire_perception.training.trainer import Trainer

    tune_for_frames()
    checkpoint = out / "checkpoint.pt"
    if (out / "model.onnx").exists() and not checkpoint.exists():
        raise InputError(f"{out}: already holds model.onnx; choose another --out")
    earlier = read_checkpoint(checkpoint)["settings"] if checkpoint.exists() else {}
    settings = validated(TrainingSettings, earlier | given_values(TrainingSettings, config, pairs))
    dataset = read_dataset(data, settings, out / "frames")
    out.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(dataset, settings, checkpoint)
    precision = str(trainer.precision or "float32").removeprefix("torch.")
    print(f"{len(dataset.train)} pictures to train on and {len(dataset.val)} to validate on.")
    print(
        f"Training {settings.architecture} on {trainer.device} in {precision}, "
        f"from step {trainer.step}.",
        flush=True,
    )
    rounds = len(trainer.history)
    with progress("Training", settings.steps, trainer.step) as advance:
        for loss in trainer.losses():
            advance(f"loss {loss:.2f}")
            for row in trainer.history[rounds:]:
                print(", ".join(f"{name} {value:.5g}" for name, value in row.items()), flush=True)
            rounds = len(trainer.history)
    plot_history(trainer.history, out / "training.png")
    _export(settings, trained_network(checkpoint)[1], out / "model.onnx", dataset)


def export_checkpoint(checkpoint: Path, out: Path, data: Path | None, overwrite: bool) -> None:
    with needs_extra("train"):
        from fire_perception.training.checkpoint import read_checkpoint, trained_network
        from fire_perception.training.export import int8_path

    if not overwrite and (out.exists() or int8_path(out).exists()):
        raise InputError(f"{out}: already exists; choose another --out, or add --overwrite")
    settings = validated(TrainingSettings, read_checkpoint(checkpoint)["settings"])
    dataset = read_dataset(data, settings, checkpoint.parent / "frames") if data else None
    out.parent.mkdir(parents=True, exist_ok=True)
    _export(settings, trained_network(checkpoint)[1], out, dataset)


def _export(
    settings: TrainingSettings, network: "Network", out: Path, dataset: Dataset | None
) -> None:
    with needs_extra("train"):
        from fire_perception.training.export import export
        from fire_perception.training.scoring import breakdown

    results = export(settings, network, out, dataset)
    for path, detections in results.items():
        print(f"\n{path}, on the validation pictures:\n\n{table(breakdown(detections))}")
    if not results:
        print(f"Wrote {out}. Its scores are not calibrated; --data does that.")


def train_second_look(data: Path, out: Path, config: Path | None, pairs: list[str]) -> None:
    with needs_extra("train"):
        from fire_perception.training.second_look.trainer import SecondLookTrainer

    settings, model = read_settings(SecondLookSettings, config, pairs), out / "second_look.onnx"
    if model.exists() and not (out / "second_look.pt").exists():
        raise InputError(f"{model}: already exists; choose another --out")
    tune_for_frames()
    dataset = read_dataset(data, settings, out / "frames")
    # Weak boxes too, since a track can start on what the detector only sometimes believes.
    weak = DetectorSettings(model=settings.detector, min_score=0.03, closer_search=False, threads=1)
    detector = load_detector(weak)
    out.mkdir(parents=True, exist_ok=True)
    trainer = SecondLookTrainer(settings, out)
    pictures = len(dataset.train) + len(dataset.val) + settings.pastes
    exhaust("Mining crops", trainer.mine(dataset, detector), pictures)
    with progress("Training", settings.steps, trainer.step) as advance:
        for loss in trainer.losses():
            advance(f"loss {loss:.2f}")
    trainer.export(model)
    if scores := trainer.scores():
        print(f"On the validation pictures:\n\n{table(scores)}\n")
    print(f"Use it with: --set tracker.second_look_model={model}")


def train_tc(data: Path, out: Path, config: Path | None, pairs: list[str]) -> None:
    with needs_extra("train"):
        from fire_tracking.tracker.training.tc_trainer import TcSettings, TcTrainer

    settings, model = read_settings(TcSettings, config, pairs), out / "tc.onnx"
    if model.exists():
        raise InputError(f"{model}: already exists; choose another --out")
    if not (sequences := sequences_in(data)):
        raise InputError(f"{data}: holds no sequence with gt/gt.txt")
    trainer = TcTrainer(sequences, settings)
    out.mkdir(parents=True, exist_ok=True)
    with progress("Training TC", settings.steps) as advance:
        for loss in trainer.losses():
            advance(f"loss {loss:.3f}")
    trainer.export(model)
    if (accuracy := trainer.held_out_accuracy()) is not None:
        print(f"{accuracy:.1f}% of pairs judged rightly in the sequences held out.")
    print(f"Use it with: --set tracker.tc_model={model}")
