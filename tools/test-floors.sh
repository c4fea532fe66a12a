#!/usr/bin/env bash
# Installs the oldest release that pyproject.toml allows of each library, with the Python $1 into
# the virtual environment $2, and runs the tests that need neither ROS nor torch. Further arguments
# go to pytest.
set -euo pipefail
python=$1 venv=$2
shift 2
unset PYTHONPATH # A sourced ROS 2 would bring its own libraries.

"$python" -m venv "$venv"
PATH=$(realpath "$venv")/bin:$PATH
sed -nE '/^dependencies/,/^]/ s/^ *"([a-z_-]+)>=(.*)",$/\1==\2/p' pyproject.toml > "$venv/floors.txt"
pip install --quiet --constraint "$venv/floors.txt" --editable . \
    hypothesis matplotlib pycocotools pytest tabulate tqdm
# The tests score tracks with it. It asks for NumPy 2, but runs on 1.
pip install --quiet --no-deps trackeval
FIRETRACK_CORE_ONLY=1 pytest "$@"
