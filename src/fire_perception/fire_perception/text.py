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

Row = tuple[int, list[str]]
_ONE_GROUP = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,])\d{3}\s*")
_GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?\s*")
_DECIMAL = re.compile(r"\s*[-+]?\d+([.,])\d+\s*")
# Zero-width spaces and joiners, direction marks, byte-order marks and DOS's end of file.
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060\ufeff\x1a]")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8")
    return text


def plain_text(text: str) -> str:
    """With no-break spaces and full-width marks as their ordinary forms, and no invisible ones."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def split_rows(path: Path) -> Iterator[Row]:
    """The line number and cells of each row that holds anything, with decimal points and without
    thousands separators.
    """
    lines = plain_text(read_text(path)).replace("\N{MINUS SIGN}", "-").split("\n")
    # The data sets the separator, not a title above it or a note below.
    sample = max(lines[:50], key=lambda line: sum(map(str.isdigit, line))).strip()
    commas_are_decimal = " " in sample and re.fullmatch(r"(-?\d+(,\d+)? +)+-?\d+(,\d+)?", sample)
    marks = ";\t|" if commas_are_decimal else ";\t|,"
    separator = next((mark for mark in marks if mark in sample), " ")
    rows = _cells(lines, separator)
    if not any(('"' if separator == "," else ",") in line for line in lines):
        return rows
    grouping = _thousands_mark(path, _cells(lines, separator), separator)
    return ((line, [_with_point(cell, grouping) for cell in cells]) for line, cells in rows)


def _cells(lines: list[str], separator: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if '"' in line:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            cells = line.split(None if separator == " " else separator)
        if any(map(str.strip, cells)):
            yield number, cells


def _thousands_mark(path: Path, rows: Iterator[Row], separator: str) -> str:
    """What the mark in a number like 1,000 or 1.000 is, as the file's other numbers show. Empty
    if it is a decimal mark.
    """
    decimal_marks, doubtful = set(), ""
    for line, cells in rows:
        for cell in cells:
            if found := _ONE_GROUP.fullmatch(cell):
                if found[1] == "," and not doubtful:
                    doubtful = f"line {line}: {cell.strip()!r}"
            elif found := _DECIMAL.fullmatch(cell):
                decimal_marks.add(found[1])
    if len(decimal_marks) == 1:
        return "," if "." in decimal_marks else "."
    # Semicolons part the cells where the comma is the decimal mark.
    if doubtful and not decimal_marks and separator != ";":
        raise InputError(
            f"{path}: {doubtful} may have a decimal comma or a thousands separator; "
            "save it with decimal points and no separators"
        )
    return ""


def _with_point(cell: str, grouping: str) -> str:
    if found := _GROUPED.fullmatch(cell):
        mark = found[1]
        if mark == grouping or not _ONE_GROUP.fullmatch(cell):
            cell = cell.replace(mark, "")
    return cell.replace(",", ".")


@dataclass(frozen=True)
class NumberTable:
    header: list[str]
    rows: Floats
    lines: list[int]


def read_numbers(path: Path, least: int, most: int) -> NumberTable:
    """Rows that start with at least `least` numbers. Up to `most` are kept, the rest being NaN."""
    header: list[str] = []
    rows, lines, last_title = [], [], ""
    for line, cells in split_rows(path):
        numbers = _leading_numbers(cells[:most])
        if len(numbers) >= least:
            # Words may follow the numbers, as a label. A number with a stray character may not.
            if len(numbers) < min(most, len(cells)) and re.match(r"\W*\d", cells[len(numbers)]):
                raise InputError(f"{path}: line {line}: {cells[len(numbers)][:40]!r} is no number")
            rows.append(numbers + [np.nan] * (most - len(numbers)))
            lines.append(line)
            continue
        named, comment = list(map(plain_name, cells)), cells[0].lstrip().startswith("#")
        if not rows and len(numbers) < 2 and (comment or not _is_mostly_numbers(named)):
            header = named if sum(map(bool, named)) >= sum(map(bool, header)) else header
            last_title = last_title if comment else ",".join(cells)
        elif not comment and named != header:
            shown = ",".join(cells)[:60]
            raise InputError(f"{path}: line {line} does not start with {least} numbers: {shown!r}")
    # A table with no rows is blank, or ends with the names of its columns.
    if not rows and last_title and (len(header) < least or re.search(r"\b\d", last_title)):
        raise InputError(f"{path}: holds no rows of {least} numbers")
    table = np.array(rows, float).reshape(-1, most)
    wrong = np.flatnonzero(~(np.abs(table[:, :least]) < 1e9).all(1))
    if len(wrong):
        raise InputError(
            f"{path}: line {lines[wrong[0]]} holds a number that is huge or not finite"
        )
    return NumberTable(header, table, lines)


def _is_mostly_numbers(names: list[str]) -> bool:
    """Then it is a damaged row, not a title or a header."""
    return sum(name[:1].isdigit() for name in names) > max(2, sum(map(bool, names)) / 2)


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
