"""Annotation files in, records out. A reader is a module with `recognises(file)` and `read(file, columns)`."""

from collections import Counter
from pathlib import Path
from typing import Protocol

from datamodules.errors import VisqError, listing
from datamodules.readers import coco_captions, cocoqa, daquar, table, vqa2
from datamodules.readers.arrow import describes_data_set
from datamodules.readers.columns import Columns
from datamodules.readers.files import peek
from datamodules.records import Record


class Reader(Protocol):
    def recognises(self, file: Path) -> bool: ...

    def read(self, file: Path, columns: Columns) -> list[Record]: ...


READERS: list[Reader] = [daquar, cocoqa, vqa2, coco_captions, table]
GENERATED = "generated-"  # how the id of every pair that visq writes begins
_FORMATS = (
    "a table of image, question and answer as CSV, TSV, xlsx, JSON, JSON Lines or parquet; a Hugging Face data set; "
    "LLaVA conversations; DAQUAR, COCO-QA, VQA v2 or COCO captions"
)
_TEXT_TABLES = (".csv", ".tsv", ".json", ".jsonl")


def reader_of(file: Path) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(file)), None)


def annotation_files(path: Path, columns: Columns, captions: bool = False) -> list[Path]:
    """A file means itself. A folder means the files in it, or failing those, the files one or two levels down."""
    if not path.exists():
        raise VisqError(f"{path}: no such file or folder.")
    if path.is_file():
        if reader_of(path) is None and path.suffix.lower() not in table.ROWS:
            raise VisqError(f"{path}: not a format that visq reads ({_FORMATS}).")
        return [path]

    def wanted(file: Path) -> bool:
        if _is_run_output(file):
            return False
        text = peek(file, _TEXT_TABLES)
        if captions and text:
            return columns.given.get("caption", "caption").lower() in text and '"question"' not in text
        reader = reader_of(file)
        return reader is table if captions else bool(reader) or any(n.lower() in text for n in columns.given.values())

    for pattern in ("[!.~]*", "[!.]*/[!.~]*", "[!.]*/[!.]*/[!.~]*"):
        if files := [file for file in sorted(path.glob(pattern)) if wanted(file)]:
            return _one_data_set(path, files)
    raise VisqError(f"{path}: found no {'captions' if captions else 'annotations'} ({_FORMATS}).")


def _one_data_set(folder: Path, files: list[Path]) -> list[Path]:
    files = list(filter(describes_data_set, files)) or files
    # Generated pairs saved beside the real ones must not find their way into a test split.
    files = [file for file in files if GENERATED not in peek(file, _TEXT_TABLES)] or files
    saved_twice = Counter(file.with_suffix("") for file in files).most_common(1)[0][1] > 1
    if saved_twice or len({reader_of(file) or table for file in files}) > 1:
        raise VisqError(
            f"{folder} holds several data sets. Name the folder or file of one:{listing([*map(str, files)])}"
        )
    return files


def _is_run_output(file: Path) -> bool:
    """A run kept inside the data folder must not come back as data."""
    in_stage = (
        file.suffix in _TEXT_TABLES and file.with_name("config.yaml").exists() and any(file.parent.glob("*.ckpt"))
    )
    return in_stage or file.name in ("predictions.jsonl", "synthetic.jsonl", "metrics.csv", "results.json")


def read(file: Path, columns: Columns) -> list[Record]:
    records = (reader_of(file) or table).read(file, columns)
    if not records:
        raise VisqError(f"{file}: has no rows.")
    return records
