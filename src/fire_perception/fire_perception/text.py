"""Text files and tables of numbers, as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fire_perception.boxes import Floats
from fire_perception.errors import InputError, one_line

MAX_TEXT_BYTES, MAX_YAML_BYTES = 1 << 30, 1 << 20


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8")
    return text


def plain_text(text: str) -> str:
    """With no-break spaces and full-width marks as their ordinary forms."""
    return unicodedata.normalize("NFKC", text)


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def split_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that holds anything, with decimal points."""
    lines = plain_text(text).replace("\N{MINUS SIGN}", "-").split("\n")
    # The data sets the separator, not a title above it or a note below.
    sample = max(lines[:50], key=lambda line: sum(map(str.isdigit, line))).strip()
    commas_are_decimal = " " in sample and re.fullmatch(r"(-?\d+(,\d+)? +)+-?\d+(,\d+)?", sample)
    marks = ";\t|" if commas_are_decimal else ";\t|,"
    separator = next((mark for mark in marks if mark in sample), " ")
    for number, line in enumerate(lines, 1):
        if separator != ",":
            line = line.replace(",", ".")
        if '"' in line:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            cells = line.split(None if separator == " " else separator)
        if any(map(str.strip, cells)):
            yield number, cells


@dataclass(frozen=True)
class NumberTable:
    header: list[str]
    rows: Floats
    lines: list[int]


def read_numbers(path: Path, least: int, most: int) -> NumberTable:
    """Rows that start with at least `least` numbers. Up to `most` are kept, the rest being NaN."""
    header: list[str] = []
    rows, lines = [], []
    for line, cells in split_rows(read_text(path)):
        numbers = _leading_numbers(cells[:most])
        if len(numbers) >= least:
            rows.append(numbers + [np.nan] * (most - len(numbers)))
            lines.append(line)
        elif not rows and len(numbers) < 2:
            named = [plain_name(cell) for cell in cells]
            header = named if sum(map(bool, named)) >= sum(map(bool, header)) else header
        elif not cells[0].lstrip().startswith("#") and list(map(plain_name, cells)) != header:
            shown = ",".join(cells)[:60]
            raise InputError(f"{path}: line {line} does not start with {least} numbers: {shown!r}")
    if not rows and 0 < len(header) < least:
        raise InputError(f"{path}: holds no rows of {least} numbers")
    table = np.array(rows, float).reshape(-1, most)
    wrong = np.flatnonzero(~(np.abs(table[:, :least]) < 1e9).all(1))
    if len(wrong):
        raise InputError(
            f"{path}: line {lines[wrong[0]]} holds a number that is huge or not finite"
        )
    return NumberTable(header, table, lines)


def _leading_numbers(cells: list[str]) -> list[float]:
    numbers: list[float] = []
    try:
        numbers.extend(map(float, cells))
    except ValueError:
        return numbers
    return numbers


class _StrictYaml(yaml.SafeLoader):
    """Refuses aliases, which can make a small file huge, and keys given twice."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases (*name) are not supported")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError(
                f"a name is given twice in the block at line {node.start_mark.line + 1}"
            )
        return mapping


def read_yaml(path: Path) -> dict[Any, Any]:
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_YAML_BYTES >> 20} MiB for a YAML file")
    try:
        content = yaml.load(read_text(path).expandtabs(2), _StrictYaml)
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}: not YAML at line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as YAML: {one_line(error)}") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: holds no `name: value` lines")
    return content or {}
