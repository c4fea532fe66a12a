"""Plans a launch for `ros2 launch`, in the Python that has FireTrack's libraries."""

import json
import sys
from dataclasses import asdict

from fire_perception.errors import InputError, one_line


def main() -> None:
    """Reads the launch file's name and arguments as JSON, and prints its plan as JSON."""
    try:
        from fire_tracking.launch_plan import planned_launch

        print(json.dumps(asdict(planned_launch(*json.load(sys.stdin)))))
    except ModuleNotFoundError as error:
        sys.exit(
            f"FireTrack was built with {sys.executable}, which has no {error.name}; activate the "
            "environment that has requirements-ros.txt, and run: python -m colcon build"
        )
    except (InputError, OSError) as error:
        sys.exit(one_line(error))
