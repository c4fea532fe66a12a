"""A run's loss and validation scores, as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

CURVES = {"ap50_fire": "AP50, fire", "ap50_smoke": "AP50, smoke", "aerial_hits": "Aerial hits"}


def plot_history(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    steps = [row["step"] for row in history]
    losses.plot(steps, [row["loss"] for row in history], "o-")
    losses.set(title="Training loss", xlabel="Step")
    for key, label in CURVES.items():
        scores.plot(steps, [row[key] for row in history], "o-", label=label)
    scores.set(title="Validation, %", xlabel="Step", ylim=(0, 100))
    scores.legend()
    figure.savefig(path, dpi=110)
