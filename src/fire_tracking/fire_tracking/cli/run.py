"""`firetrack run`."""

import signal

from fire_perception.errors import DamagedInputError
from fire_perception.process import stop_signals, tune_for_frames
from fire_tracking.display import progress
from fire_tracking.offline import Job, Run


def run_job(job: Job) -> None:
    tune_for_frames()
    run = Run(job)
    print(f"Detector: {run.detector or run.backend}", flush=True)

    def stop(number: int, _: object) -> None:
        """The first signal ends the run after this frame; a second ends it at once.

        A terminal that closes hangs up twice, through the kernel and through the shell.
        """
        if run.stop.is_set() and number in (signal.SIGINT, signal.SIGTERM):
            raise KeyboardInterrupt
        run.stop.set()

    handlers = {number: signal.signal(number, stop) for number in stop_signals()}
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
