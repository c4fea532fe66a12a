"""Label formats: COCO, YOLO, VOC, CVAT, Label Studio and MOTChallenge."""
