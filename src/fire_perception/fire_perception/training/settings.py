"""The settings of a training run."""

from typing import Literal

from fire_perception.settings import Group, setting

Architecture = Literal["yolox", "yolox-s", "yolox-l", "fsnet", "fsnet-paper"]


class DataSettings(Group):
    classes: str = setting(
        "", "For YOLO folders that name no classes: their names in order, such as `smoke,fire`."
    )
    background: str = setting(
        "", "A folder of unlabelled pictures from the air with no flame or smoke, to train on too."
    )
    everyday: str = setting(
        "", "A folder of pictures of anything else with no flame or smoke, to learn to ignore."
    )
    leave_out: str = setting(
        "", "A COCO `source` to keep out of training and to validate on, in place of the rest."
    )


class TrainingSettings(DataSettings):
    architecture: Architecture = setting("yolox", "The network to train.")
    start: str = setting(
        "auto",
        "The first weights: a model that `train` wrote, `imagenet`, or `random`. "
        "auto takes the shipped weights if they fit, and otherwise imagenet. "
        "Given a `yolox` model, `fsnet` takes its backbone.",
    )
    loose_boxes: bool = setting(
        False, "The labels leave room around small flames, so the tracker should draw boxes in."
    )
    steps: int = setting(10_000, "Batches to train on. May be changed on resuming.", 1, 10**8)
    batch_size: int = setting(16, "Crops in a batch; half as many when they are large.", 2, 1024)
    learning_rate: float = setting(0.0008, "The peak rate for neck and head.", 1e-6, 0.1)
    backbone_rate_share: float = setting(
        0.5, "The backbone's share of that rate. 0 freezes it, which is quicker.", 0, 1
    )
    decay_share: float = setting(
        0.7, "The last share of steps, over which the rate falls.", 0.01, 1
    )
    paste_share: float = setting(0.25, "Share of crops that paste objects onto empty ground.", 0, 1)
    mosaic_share: float = setting(0.55, "Share of the other crops made of 4 or 9 pictures.", 0, 1)
    teacher: bool = setting(
        False, "Also learn how DINOv2 describes each picture. Takes 150 kB of disk a picture."
    )
    yoco: bool = setting(False, "Augment the two halves of a crop separately.")
    round_steps: int = setting(
        1500, "Steps between validations, each followed by a search for false alarms.", 1, 10**8
    )
    seed: int = setting(0, "Seeds the first weights and every batch.", 0, 2**31)


class SecondLookSettings(DataSettings):
    detector: str = setting("", "The model whose boxes are mined. Empty is the shipped one.")
    pretrained: bool = setting(True, "Start from ImageNet, and learn from DINOv2 as well.")
    pastes: int = setting(4000, "Pictures of pasted flames and decoys to mine as well.", 0, 10**6)
    steps: int = setting(6000, "Batches to train on. May be changed on resuming.", 1, 10**8)
    batch_size: int = setting(48, "Crops in a batch.", 2, 4096)
    learning_rate: float = setting(0.0004, "The peak rate.", 1e-6, 0.1)
    seed: int = setting(0, "Seeds the crops and every batch.", 0, 2**31)
