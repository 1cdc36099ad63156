"""`visq inspect`: what a data set holds."""

from collections import Counter
from typing import Any

from datamodules import sources
from datamodules.corpus import read_corpus
from datamodules.errors import listing
from datamodules.images import unreadable


def inspect(data: str, images: str = "") -> dict[str, Any]:
    corpus = read_corpus(*sources.resolve(data, images))
    paths = list(dict.fromkeys(record.image for record in corpus.records))
    splits = Counter(record.split or "unassigned" for record in corpus.records)
    return {
        "files": [str(file) for file in corpus.files],
        "pairs": sum(bool(record.question) for record in corpus.records),
        "captions": sum(bool(record.caption) for record in corpus.records),
        "images": len(paths),
        "splits": dict(sorted(splits.items())),
        "images_shared_with_training": corpus.shared_images(),
        "problems": corpus.problems + unreadable(paths),
    }


def print_inspection(found: dict[str, Any]) -> None:
    for name, value in found.items():
        if isinstance(value, dict):
            value = ", ".join(f"{part} {count}" for part, count in value.items())
        elif isinstance(value, list):
            value = f"{len(value)}{listing(value, most=50)}"
        print(f"{name.replace('_', ' ')}: {value}")
