"""`firetrack run`."""

import signal

from fire_perception.errors import DamagedInputError
from fire_perception.process import tune_for_frames
from fire_tracking.display import progress
from fire_tracking.offline import Job, Run


def run_job(job: Job) -> None:
    tune_for_frames()
    run = Run(job)
    print(f"Detector: {run.detector or run.backend}", flush=True)

    def stop(*_: object) -> None:
        """The first signal ends the run after this frame; a second ends it at once."""
        if run.stop.is_set():
            raise KeyboardInterrupt
        run.stop.set()

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with progress(run.recording.name, run.recording.length) as advance:
            summary = run.execute(advance)
    except DamagedInputError as error:
        raise DamagedInputError(f"{error}; the results for the rest are in {job.out}") from None
    except KeyboardInterrupt:
        print(f"Stopped. The results so far are in {job.out}")
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    print(summary["finding"], *summary["notes"], sep="\n")
    print(
        f"{summary['frames']} frames at {summary['fps']:g} frames/s. Results: "
        f"{job.out / 'report.html'}"
    )
