"""Annotation files in, records out. A reader is a module with `recognises(file)` and `read(file, columns)`."""

from pathlib import Path
from typing import Protocol

from datamodules.errors import VisqError
from datamodules.readers import coco_captions, cocoqa, daquar, table, vqa2
from datamodules.readers.columns import Columns
from datamodules.records import Record


class Reader(Protocol):
    def recognises(self, file: Path) -> bool: ...

    def read(self, file: Path, columns: Columns) -> list[Record]: ...


READERS: list[Reader] = [daquar, cocoqa, vqa2, coco_captions, table]
GENERATED = "generated-"  # how the id of every pair that visq writes begins


def reader_of(file: Path) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(file)), None)


def read(file: Path, columns: Columns) -> list[Record]:
    records = (reader_of(file) or table).read(file, columns)
    if not records:
        raise VisqError(f"{file}: has no rows.")
    return records
