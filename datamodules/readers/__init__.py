"""Annotation files in, records out. A reader is a module with `recognises(file)` and `read(file)`."""

from pathlib import Path
from typing import Protocol

from datamodules.errors import VisqError, listing
from datamodules.readers import coco_captions, cocoqa, daquar, table, vqa2
from datamodules.records import Record


class Reader(Protocol):
    def recognises(self, file: Path) -> bool: ...

    def read(self, file: Path) -> list[Record]: ...


READERS: list[Reader] = [daquar, cocoqa, vqa2, coco_captions, table]
_FORMATS = "DAQUAR, COCO-QA, VQA v2, COCO captions, or a CSV, TSV or JSON Lines table of image, question and answer"


def reader_of(file: Path) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(file)), None)


def annotation_files(path: Path) -> list[Path]:
    """A file means itself. A folder means the files in it, or failing those, the files one or two levels down."""
    if not path.exists():
        raise VisqError(f"{path}: no such file or folder.")
    if path.is_file():
        if reader_of(path) is None:
            raise VisqError(f"{path}: not a format that visq reads ({_FORMATS}).")
        return [path]
    for pattern in ("[!.]*", "[!.]*/[!.]*", "[!.]*/[!.]*/[!.]*"):
        files = [file for file in sorted(path.glob(pattern)) if not _is_run_output(file) and reader_of(file)]
        if len({reader_of(file) for file in files}) > 1:
            raise VisqError(
                f"{path} holds several data sets. Name the folder or file of one:{listing([*map(str, files)])}"
            )
        if files:
            return files
    raise VisqError(f"{path}: found no annotations ({_FORMATS}).")


def _is_run_output(file: Path) -> bool:
    """A run kept inside the data folder must not come back as data."""
    return file.name in ("predictions.jsonl", "synthetic.jsonl", "metrics.csv")


def read(file: Path) -> list[Record]:
    reader = reader_of(file)
    assert reader is not None
    records = reader.read(file)
    if not records:
        raise VisqError(f"{file}: has no rows.")
    return records
