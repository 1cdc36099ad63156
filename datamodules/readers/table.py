"""Tables of image, question and answer: CSV, TSV, JSON Lines, or a JSON list."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from datamodules.errors import VisqError
from datamodules.readers.files import load_json, numbered_lines, peek, read_text, split_named, split_of
from datamodules.records import Record

# The first name of each is the plain one, which wins over the others.
_COLUMNS = {
    "image": ("image", "imagename", "imageid", "imagepath", "imagefile", "filename", "file", "img", "photo"),
    "question": ("question", "questions", "query"),
    "answer": ("answer", "answers", "label"),
    "split": ("split", "subset"),
    "id": ("id", "questionid"),
    "hint_boxes": ("hintboxes",),
    "question_type": ("questiontype",),
}
_REQUIRED = ("image", "question", "answer")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
_MOST_TITLE_ROWS = 20
Row = tuple[str, dict[str, Any]]  # where it is, and its cells


def recognises(file: Path) -> bool:
    if file.suffix.lower() in _TABLE_SUFFIXES and split_named(file.name):
        return True  # a broken split must be reported, not passed over
    text = peek(file, (*_TABLE_SUFFIXES, ".json")).replace("\0", "")
    is_table = file.suffix.lower() != ".json" or '"multiple_choice_answer"' not in text
    return is_table and any(name in text for name in _COLUMNS["question"])


def _plain(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def _is_header(cells: Iterable[str]) -> bool:
    names = set(map(_plain, cells))
    return all(names.intersection(_COLUMNS[role]) for role in _REQUIRED)


def _columns(names: tuple[str, ...], origin: str) -> dict[str, str]:
    chosen = {}
    for role, aliases in _COLUMNS.items():
        found = [name for name in names if _plain(name) == aliases[0]]
        found = found or [name for name in names if _plain(name) in aliases]
        if len(found) > 1:
            raise VisqError(
                f"{origin}: {' and '.join(found)} could each be the {role}. Name just one of them '{role}'."
            )
        if found:
            chosen[role] = found[0]
        elif role in _REQUIRED:
            raise VisqError(f"{origin}: no '{role}' among {', '.join(names)}.")
    return chosen


def _delimited_rows(file: Path) -> Iterator[Row]:
    text = read_text(file)
    for delimiter in ",\t;|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            if header := next(filter(_is_header, islice(reader, _MOST_TITLE_ROWS)), None):
                break
        except csv.Error:  # quoted cells do not parse under the wrong delimiter
            continue
    else:
        raise VisqError(f"{file}: found no header row that names an image, a question and an answer column.")
    _columns(tuple(header), f"{file}, line {reader.line_num}")
    start = reader.line_num + 1
    try:
        for cells in reader:
            origin, start = f"{file}, line {start}", reader.line_num + 1
            if any(cell.strip() for cell in cells[len(header) :]):
                raise VisqError(f"{origin}: more cells than columns. Put quotes around text that holds '{delimiter}'.")
            if any(cell.strip() for cell in cells) and cells != header:
                yield origin, dict(zip(header, cells + [""] * len(header), strict=False))
    except csv.Error as error:
        raise VisqError(f"{file}, line {start}: a quotation mark is out of place ({error}).") from error


def _json_rows(file: Path) -> Iterator[Row]:
    lines = numbered_lines(file)
    if lines and lines[0][1].startswith("["):
        yield from ((f"{file}, entry {number}", row) for number, row in enumerate(load_json(file), 1))
        return
    for number, line in lines:
        try:
            yield f"{file}, line {number}", json.loads(line)
        except json.JSONDecodeError as error:
            raise VisqError(f"{file}, line {number}: not valid JSON ({error.msg}).") from error


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, got {json.dumps(value)[:60]}")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).strip()


def _record(cells: dict[str, Any], origin: str, split: str, default_id: str) -> Record:
    if named := _text(cells.get("split")):
        split = split_named(named)
        if not split:
            raise ValueError(f"the split '{named}' is not train, val or test")
    answer, boxes = cells["answer"], cells.get("hint_boxes")
    boxes = json.loads(boxes or "null") if isinstance(boxes, str) else boxes
    return Record(
        id=_text(cells.get("id")) or default_id,
        image=_text(cells["image"]),
        origin=origin,
        split=split,
        question=_text(cells["question"]),
        items=tuple(filter(None, map(_text, answer if isinstance(answer, list) else [answer]))),
        question_type=_text(cells.get("question_type")),
        hint_boxes=None if boxes is None else tuple((float(a), float(b), float(c), float(d)) for a, b, c, d in boxes),
    )


def read(file: Path) -> list[Record]:
    rows = _delimited_rows(file) if file.suffix.lower() in (".csv", ".tsv") else _json_rows(file)
    split, records = split_of(file), list[Record]()
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    for origin, row in rows:
        if not isinstance(row, dict):
            raise VisqError(f"{origin}: expected an object with an image, a question and an answer.")
        if (names := tuple(row)) not in layouts:
            layouts[names] = _columns(names, origin)
        cells = {role: row[name] for role, name in layouts[names].items()}
        try:
            records.append(_record(cells, origin, split, f"{file.stem}-{len(records)}"))
        except (TypeError, ValueError) as error:
            raise VisqError(f"{origin}: {error}.") from error
    return records
