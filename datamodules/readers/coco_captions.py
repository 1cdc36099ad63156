"""COCO captions."""

from pathlib import Path
from typing import Any

from datamodules.readers.columns import Columns
from datamodules.readers.files import load_json, peek, rows_of, split_of
from datamodules.records import Record


def recognises(file: Path) -> bool:
    text = peek(file, (".json",))
    is_coco = '"images"' in text or '"annotations"' in text
    return is_coco and '"caption"' in text and '"image_id"' in text and '"question"' not in text


def read(file: Path, columns: Columns) -> list[Record]:
    content, split = load_json(file), split_of(file)
    names = dict(rows_of(file, content, "images", lambda row, _: (row["id"], row["file_name"])))

    def parse(row: dict[str, Any], origin: str) -> Record:
        image = row["image_id"]
        return Record(str(row["id"]), names[image], origin, split, caption=row["caption"].strip(), image_id=image)

    return list(rows_of(file, content, "annotations", parse))
