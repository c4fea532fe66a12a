"""From settings to a detector that has been seen to run."""

import logging

from fire_perception.detector.backends import choice
from fire_perception.detector.backends.agreement import glowing_card
from fire_perception.detector.detector import Detector
from fire_perception.detector.model_file import chosen_model
from fire_perception.errors import InputError, one_line
from fire_perception.settings import DetectorSettings

log = logging.getLogger("firetrack")


def load_detector(settings: DetectorSettings | None = None, streams: int = 1) -> Detector:
    """A back end that was asked for by name runs or raises; only `auto` tries the next."""
    settings = settings or DetectorSettings()
    if settings.backend != "auto":
        if why := choice.obstacle(settings.backend):
            raise InputError(f"back end {settings.backend}: {why}")
        return _started(settings.backend, settings, streams)
    failure = InputError(f"no back end can run; onnxruntime: {choice.obstacle('onnxruntime')}")
    for name in (name for name in choice.FASTEST_FIRST if not choice.obstacle(name)):
        try:
            return _started(name, settings, streams)
        except _BackendError as error:
            failure = error
            if name not in choice.ON_CPU:
                log.warning("%s; trying a slower back end", error)
    raise failure


class _BackendError(InputError):
    pass


def _started(name: str, settings: DetectorSettings, streams: int) -> Detector:
    model = chosen_model(settings, name in choice.ON_CPU)
    try:
        backend = choice.start(name, model.data, settings.threads, streams)
        detector = Detector(model.info, backend, settings)
        # A model that cannot run should fail now, not on the first frame.
        size_wh, codec = model.info.input_sizes_wh[0], detector.codec
        outputs = backend.infer(codec.encode(glowing_card(*size_wh), size_wh))
        codec.decode(outputs, size_wh)
        codec.check_units(outputs)
    except Exception as error:  # Each library raises types of its own.
        raise _BackendError(
            f"{model.path}: {name} cannot run it: {one_line(error)[-200:]}"
        ) from None
    return detector
