# make demo [VIDEO=file]   fly the node graph, and leave the results in out/demo
# make test                lint, type-check and test
# make test-floors         test on the oldest release of each library, with Python 3.10
# make docs                write the pages and files that are made from the code
# Each sets up all that it needs in $(VENV).

SHELL := bash
# A sourced ROS 2 works only with the Python that it was built for.
PYTHON ?= $(if $(ROS_DISTRO),/usr/bin/python3,$(or $(shell command -v python$(file < .python-version)),python3))
FLOOR_PYTHON ?= python3.10
VENV ?= .venv
# The release of the ROS wheels, when no ROS 2 is sourced: jazzy or kilted.
ROS_WHEELS ?= jazzy
PIP := $(VENV)/bin/pip install --quiet
IN_ENV := source $(VENV)/ros.sh &&
export VIDEO

.PHONY: demo test test-floors lint docs

demo: $(VENV)/.messages
	$(IN_ENV) firetrack demo $${VIDEO:+"$$VIDEO"}

test: lint
	$(IN_ENV) ROS_PYTHON_CHECK_FIELDS=1 pytest -n 2 --dist loadfile $(ARGS)

test-floors:
	tools/test-floors.sh $(FLOOR_PYTHON) $(VENV)-floors $(ARGS)

lint: $(VENV)/.test
	$(IN_ENV) ruff check . && ruff format --check . && mypy && lint-imports

docs: $(VENV)/.messages
	$(IN_ENV) python tools/make_docs.py

$(VENV)/.package: pyproject.toml
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	$(PIP) --upgrade pip
	$(PIP) --editable .
	touch $@

$(VENV)/.messages: $(VENV)/.package $(wildcard tools/*.sh tools/*.txt src/fire_msgs/*/* test/stand_ins/*/msg/*)
	tools/build-messages.sh $(VENV) $(ROS_WHEELS)
	touch $@

$(VENV)/.test: $(VENV)/.messages
	$(PIP) --editable ".[train,eval,test]" "setuptools<80"
	# TrackEval brings the OpenCV that needs a display's libraries, over the one that does not.
	$(VENV)/bin/pip uninstall --quiet --yes opencv-python
	$(PIP) --force-reinstall --no-deps opencv-python-headless
	touch $@
