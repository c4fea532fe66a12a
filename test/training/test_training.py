import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch

from fire_perception import boxes
from fire_perception.detector.anchors import anchor_grid
from fire_perception.detector.backends import choice
from fire_perception.detector.loading import load_detector
from fire_perception.detector.model_file import shipped_model
from fire_perception.errors import InputError
from fire_perception.frame import BgrPicture, Frame
from fire_perception.models.catalogue import NETWORKS, TorchBackend
from fire_perception.models.layers import contested, scores_of
from fire_perception.observation import Kind
from fire_perception.settings import DetectorSettings
from fire_perception.training.batches import Batch, Batches
from fire_perception.training.checkpoint import first_network, read_checkpoint, trained_network
from fire_perception.training.datasets.dataset import read_dataset
from fire_perception.training.export import export
from fire_perception.training.loss import detection_loss
from fire_perception.training.settings import TrainingSettings
from fire_perception.training.trainer import Trainer
from fire_tracking.tracker.settings import TrackerSettings
from fire_tracking.tracker.tracker import Tracker
from fire_tracking.tracker.training.mamba import Mamba
from helpers import observed, square, texture

FLAME = [40, 30, 80, 90]


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), cv2.rectangle(texture(160, 120), FLAME[:2], (79, 89), (0, 100, 255), -1))


def dataset(folder, form):
    for split in ("train", "val", "test"):
        name = "WEB00001" if form == "d-fire" else split
        picture(folder / split / "images" / f"{name}.png")
        (folder / split / "labels").mkdir()
        if form == "coco":
            labels = {
                "images": [{"id": 1, "file_name": f"{name}.png"}],
                "categories": [{"id": 0, "name": "car"}, {"id": 5, "name": "Flame"}],
            }
            labels["annotations"] = [
                {"image_id": 1, "category_id": n, "bbox": [40, 30, 40, 60]} for n in (0, 5)
            ]
            (folder / split / "_annotations.json").write_text(json.dumps(labels))
        elif form == "voc":
            corners = "".join(
                f"<{tag}>{value}</{tag}>"
                for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), FLAME, strict=True)
            )
            (folder / split / "labels" / f"{name}.xml").write_text(
                f"<annotation><object><name>fire</name><bndbox>{corners}</bndbox></object></annotation>"
            )
        else:
            (folder / split / "labels" / f"{name}.txt").write_text("1 0.375 0.5 0.25 0.5\n")
    if form == "yolo":
        (folder / "data.yaml").write_text("names: {0: smoke, 1: fire}")
    return folder


@pytest.mark.parametrize("form", ["coco", "yolo", "d-fire", "voc"])
def test_every_label_format_gives_the_same_boxes_and_leaves_the_test_split(tmp_path, form):
    data = read_dataset(dataset(tmp_path, form), TrainingSettings(), tmp_path / "cache")
    assert [
        (p.path.parents[1].name, p.xyxy_px.tolist(), p.kinds.tolist())
        for p in data.train + data.val
    ] == [(split, [FLAME], [Kind.FIRE]) for split in ("train", "val")]


def test_background_pictures_are_trained_on_as_empty_and_never_validated_on(tmp_path):
    picture(tmp_path / "site" / "day1" / "A.JPG")
    folder, settings = (
        dataset(tmp_path / "d", "yolo"),
        TrainingSettings(background=str(tmp_path / "site")),
    )
    data = read_dataset(folder, settings, tmp_path)
    assert [(p.path.name, p.is_empty) for p in data.train[1:]] == [("A.JPG", True)]
    assert len(data.val) == 1
    with pytest.raises(InputError, match="holds no pictures"):
        read_dataset(folder, TrainingSettings(background=str(tmp_path / "none")), tmp_path)


@pytest.mark.parametrize("name", ["background", "everyday"])
def test_flames_are_pasted_on_fire_free_pictures_so_that_a_setting_is_no_cue(tmp_path, name):
    picture(tmp_path / "site" / "a.png")
    settings = TrainingSettings(paste_share=1, mosaic_share=0, **{name: str(tmp_path / "site")})
    data = read_dataset(dataset(tmp_path / "d", "yolo"), settings, tmp_path)
    assert data.train[1].is_empty
    assert Batches(data.train, np.zeros(2), settings)[0].objects[:, 5].long().bincount().max() > 1


def test_unclear_or_wrong_labels_are_refused_before_training(firetrack, tmp_path):
    folder = dataset(tmp_path / "d", "yolo")
    (folder / "data.yaml").unlink()
    firetrack("train", folder, "--out", "o", ok=False).refused("names no classes")
    (folder / "train/labels/train.txt").write_text("1 60 60 40 60\n")
    firetrack("train", folder, "--out", "o", "--set", "classes=smoke,fire", ok=False).refused(
        "train.txt", "shares"
    )
    assert not Path("o").exists()


def test_boxes_and_masks_follow_their_flames_through_every_augmentation(tmp_path):
    data = read_dataset(dataset(tmp_path, "yolo"), TrainingSettings(), tmp_path)
    batch = Batches(data.train, np.zeros(1), TrainingSettings(yoco=True))[0]
    warm = batch.images_bgr[..., 2].int() > batch.images_bgr[..., 1].int() + 20
    for left, top, right, bottom, _, image in batch.objects.round().int().tolist():
        assert warm[image, top:bottom, left:right].float().mean() > 0.75
    assert len(batch.objects) >= 16
    burning = batch.flames > 127
    assert (warm & burning).sum() / (warm | burning).sum() > 0.9


def test_lessons_follow_their_pictures_through_every_augmentation(tmp_path):
    (flame,) = read_dataset(dataset(tmp_path, "yolo"), TrainingSettings(), tmp_path).train
    lesson = np.zeros((24, 24, 1), np.float16)
    lesson[6:18, 6:12] = 1
    taught = replace(flame, lesson=lesson, tags={"view": "aerial"})
    for step in range(5):
        batch = Batches([taught], np.zeros(1), TrainingSettings(batch_size=8))[step]
        centres = batch.images_bgr[:, 8::16, 8::16].int()
        warm, marked = centres[..., 2] > centres[..., 1] + 20, batch.lessons[..., 0] > 0
        assert (warm & marked).sum() / (warm | marked).sum() > 0.85


def test_training_learns_from_a_teacher_that_looks_once(tmp_path, monkeypatch):
    looks = []

    def untrained():
        looks.append(1)
        return timm.create_model("vit_small_patch14_dinov2", depth=1, dynamic_img_size=True)

    monkeypatch.setattr("fire_perception.training.teacher.dinov2", untrained)
    monkeypatch.setattr("fire_perception.training.trainer.WARMUP_STEPS", 1)
    data = read_dataset(dataset(tmp_path / "d", "yolo"), TrainingSettings(), tmp_path)
    settings = TrainingSettings(teacher=True, batch_size=2, steps=8, learning_rate=0.005)
    fresh = Trainer(data, settings, tmp_path / "unused.pt")
    list(Trainer(data, settings, tmp_path / "checkpoint.pt").losses())
    resumed = Trainer(data, settings, tmp_path / "checkpoint.pt")
    batch = Batches(fresh.data.train, np.zeros(1), settings)[100]
    levels = (t.network.backbone(t.network.normalised(batch.images_bgr)) for t in (fresh, resumed))
    before, after = (t.learners.pupil(next(levels), batch.lessons).item() for t in (fresh, resumed))
    assert after < 0.9 * before
    assert len(looks) == 1
    for change in ({"teacher": False}, {"backbone_rate_share": 0}, {"start": "random"}):
        with pytest.raises(InputError, match="teacher or frozen backbone"):
            Trainer(data, settings.model_copy(update=change), tmp_path / "checkpoint.pt")


def test_a_class_that_is_not_labelled_is_not_taught_as_absent():
    grid = torch.from_numpy(anchor_grid((64, 64), (8,)))
    logits = torch.zeros((1, 64, 4), requires_grad=True)
    batch = Batch(
        None,
        torch.tensor([[8.0, 8, 30, 30, Kind.FIRE, 0]]),
        torch.tensor([[0.0, 0, 64, 64, Kind.SMOKE, 0]]),
        *[None] * 3,
    )
    detection_loss(logits, torch.full((1, 64, 4), 9.0), grid, batch, False).backward()
    assert (logits.grad[..., Kind.FIRE :: 2] != 0).all()
    assert not logits.grad[..., Kind.SMOKE :: 2].any()


@pytest.mark.parametrize("architecture", NETWORKS)
def test_every_network_learns_a_small_batch(architecture):
    torch.manual_seed(0)
    network, images = (
        NETWORKS[architecture](False),
        torch.from_numpy(np.stack([texture(96, 64, seed) for seed in (0, 1)])),
    )
    batch = Batch(
        images,
        torch.tensor([[20.0, 10, 50, 40, kind, kind] for kind in Kind]),
        torch.empty(0, 6),
        *[None] * 3,
    )
    grid = torch.from_numpy(anchor_grid((96, 64), network.strides))
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    for _ in range(15):
        optimiser.zero_grad()
        logits, offsets, _ = network(images)
        detection_loss(logits, offsets, grid, batch, bool(network.best_boxes)).backward()
        optimiser.step()
    cells, kinds = np.divmod(scores_of(logits).flatten(1).argmax(1).numpy(), 2)
    assert kinds.tolist() == list(Kind)
    centres = grid[cells, :2] + offsets[[0, 1], cells, :2].detach()
    assert (centres - torch.tensor([35, 25])).abs().max() < 10


@pytest.mark.parametrize(("architecture", "millions"), [("yolox-s", 8.9), ("yolox-l", 54.1)])
def test_the_papers_sizes_have_the_papers_parameter_counts(architecture, millions):
    with torch.device("meta"):
        assert sum(
            p.numel() for p in NETWORKS[architecture](False).parameters()
        ) / 1e6 == pytest.approx(millions, abs=0.1)


def agree(network, model, image):
    expected = TorchBackend(network.eval()).infer(image[None])
    for name in choice.present():
        scores, offsets, *masks = choice.start(name, model.read_bytes()).infer(image[None])
        tolerance = 1e-3 if name in choice.ON_CPU else 0.03
        np.testing.assert_allclose(scores, expected[0], atol=tolerance)
        np.testing.assert_allclose(offsets, expected[1], tolerance, 50 * tolerance)
        np.testing.assert_allclose(masks, expected[2:], atol=50 * tolerance)


@pytest.mark.parametrize("architecture", ["yolox", "fsnet"])
def test_every_back_end_gives_torchs_result_for_the_shipped_models(pictures, architecture):
    model = shipped_model(architecture=architecture)
    agree(trained_network(model)[1], model, pictures[0][:352].copy())


@pytest.mark.parametrize("name", choice.ON_CPU)
def test_the_8_bit_model_scores_as_the_float_one_does(pictures, name):
    exact, rounded = (
        choice.start(name, shipped_model(int8).read_bytes()).infer(pictures[0][None, :352].copy())[
            0
        ]
        for int8 in (False, True)
    )
    scoring = exact > 0.05
    assert np.abs(rounded[scoring] / exact[scoring] - 1).mean() < 0.15


def test_fsnet_exports_for_any_input_size_and_needs_no_suppression(tmp_path, pictures):
    network = NETWORKS["fsnet"](False).half().float()  # As its filters are stored.
    export(TrainingSettings(architecture="fsnet"), network, tmp_path / "m.onnx", None)
    agree(network, tmp_path / "m.onnx", texture(416, 544))
    seen = load_detector(DetectorSettings(model=str(tmp_path / "m.onnx"), min_score=0.001)).observe(
        Frame(0, BgrPicture(pictures[0]))
    )
    assert (len(seen.detections), seen.saturated) == (100, True)


def test_training_fine_tunes_resumes_and_exports(firetrack, sequence, clip, monkeypatch):
    arguments = [
        "train",
        sequence,
        "--out",
        "run",
        "--set",
        "batch_size=2",
        "--set",
        "round_steps=2",
    ]
    with monkeypatch.context() as patch:
        patch.setattr("fire_tracking.cli.train._export", lambda *_: None)
        firetrack(*arguments, "--steps", 2)
    said = firetrack("train", sequence, "--out", "run", "--steps", 3).out
    assert "from step 2" in said and "ap50_fire" in said
    saved = read_checkpoint(Path("run/checkpoint.pt"))
    assert ([row["step"] for row in saved["history"]], saved["settings"]["batch_size"]) == (
        [2, 3],
        2,
    )
    assert saved["history"][-1]["ap50_fire"] > 15
    assert cv2.imread("run/training.png").size
    assert "yolox (int8)" in firetrack("run", clip, "--model", "run/model.int8.onnx").out
    firetrack("export", "run/checkpoint.pt", "--out", "run/model.onnx", ok=False).refused(
        "--overwrite"
    )


def test_fsnet_can_start_from_the_backbone_of_yolox():
    network = first_network(TrainingSettings(architecture="fsnet", start=str(shipped_model())))
    learnt = trained_network(shipped_model())[1].backbone.state_dict()
    torch.testing.assert_close(network.backbone.state_dict(), learnt)
    assert network.best_boxes == 100


def test_a_frozen_backbone_stays_as_it_was_while_the_rest_learns(tmp_path):
    settings = TrainingSettings(architecture="fsnet", backbone_rate_share=0, batch_size=2, steps=2)
    data = read_dataset(dataset(tmp_path / "d", "yolo"), settings, tmp_path)
    trainer, first = Trainer(data, settings, tmp_path / "c.pt"), first_network(settings)
    list(trainer.losses())
    torch.testing.assert_close(trainer.network.backbone.state_dict(), first.backbone.state_dict())
    assert not torch.equal(*(n.heads[0].scores[-1].weight for n in (trainer.network, first)))


def test_of_like_cells_side_by_side_or_a_level_apart_fsnet_leaves_one():
    fine, coarse = torch.full((1, 4, 8, 8), -9.0), torch.full((1, 4, 4, 4), -9.0)
    fine[0, :, 1:4, 1:4] = coarse[0, :, 1, 1] = 2.0
    fine[0, :, 2, 2] = fine[0, :, 7, 7] = 2.5
    fine, coarse = (scores_of(level[0].permute(1, 2, 0)) for level in contested([fine, coarse]))
    assert (fine[..., Kind.FIRE] > 0.05).nonzero().tolist() == [[2, 2], [7, 7]]
    assert coarse.max() < 0.05


def test_a_checkpoint_cannot_run_code(firetrack, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    torch.save({"format": 1, "settings": Trap()}, "bad.pt")
    firetrack("export", "bad.pt", "--out", "m.onnx", ok=False).refused("bad.pt")
    assert not (tmp_path / "sprung").exists()


def test_our_mamba_block_equals_an_independent_one():
    from mambapy.mamba import MambaBlock, MambaConfig

    torch.manual_seed(0)
    theirs, ours, sequence = (
        MambaBlock(MambaConfig(32, 1, d_state=4, pscan=False, dt_max=1.0)),
        Mamba(32, 4),
        torch.randn(3, 7, 32),
    )
    ours.load_state_dict(theirs.state_dict(), strict=True)
    torch.testing.assert_close(ours(3 * sequence), theirs(3 * sequence), atol=1e-4, rtol=1e-4)


def test_tc_trains_on_a_sequence_and_the_tracker_uses_it(firetrack, sequence):
    firetrack("train", sequence, "--tc", "--out", "tc", "--steps", 80, "--set", "batch_size=24")
    tracker = Tracker(TrackerSettings(tc_model="tc/tc.onnx"))
    for n in range(8):
        tracker.update(observed(n / 10, [square(50, 50)]))
    near, far = tracker.tc.chances(
        tracker.table,
        np.zeros(2, int),
        boxes.to_centre_size(np.array([square(51, 50), square(130, 90)], float)),
        0.8,
    )
    assert near > 0.5 > far
    with pytest.raises(InputError, match="not a TC model"):
        Tracker(TrackerSettings(tc_model=str(shipped_model())))
