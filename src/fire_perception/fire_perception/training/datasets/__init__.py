"""Label formats: COCO, YOLO, VOC and MOTChallenge."""
