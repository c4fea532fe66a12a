import re
import runpy
import subprocess
import sys

import pytest

from fire_tracking.inputs.config import read_settings
from fire_tracking.settings import Settings
from helpers import ROOT

MADE = runpy.run_path(str(ROOT / "tools" / "make_docs.py"))["MADE"]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("file", MADE)
def test_generated_files_are_up_to_date(file):
    assert (ROOT / file).read_text() == MADE[file](), "run: make docs"


def test_the_config_file_gives_the_defaults_with_or_without_its_comment_marks(tmp_path):
    text = (ROOT / "config" / "firetrack.yaml").read_text()
    for form in (text, text.replace("    # ", "    ")):
        (tmp_path / "c.yaml").write_text(form)
        assert read_settings(Settings, tmp_path / "c.yaml") == Settings()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_name_only_real_settings_and_files(page):
    text, reference = page.read_text(), MADE["docs/settings.md"]()
    for name in re.findall(
        rf"(?<![\w/.])(?:{'|'.join(Settings.model_fields)})\.(?!py\b|md\b|yaml\b)[a-z_0-9]+\b(?!\()",
        text,
    ):
        assert f"`{name}`" in reference
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()


def test_help_loads_no_heavy_library():
    code = (
        "import sys, fire_tracking.cli.main; print({'numpy', 'cv2', 'pydantic'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )
