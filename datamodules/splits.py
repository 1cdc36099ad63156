"""Divide records into training, validation and test rows. Splits made here never share an image."""

from collections.abc import Mapping
from dataclasses import dataclass

from datamodules.errors import VisqError
from datamodules.records import Record
from datamodules.settings import SplitSettings
from datamodules.storage import digest
from datamodules.text import tokenize

_FEWEST_LABELLED_IMAGES = 5


@dataclass
class Splits:
    train: list[Record]
    val: list[Record]
    test: list[Record]
    hidden: list[Record]  # training rows outside the labelled fraction; only a study may open these


def split_records(records: list[Record], image_digests: Mapping[str, str], settings: SplitSettings) -> Splits:
    """Images count as the same when their bytes are, so a copy under another name cannot cross a split."""

    def images(rows: list[Record]) -> set[str]:
        return {image_digests[row.image] for row in rows}

    def carve(rows: list[Record], share: float, salt: str, name: str) -> tuple[list[Record], list[Record]]:
        ranked = sorted(images(rows), key=lambda image: digest([salt, image]))
        if len(ranked) < 2:
            raise VisqError(f"Too few images to set aside a {name} split: {len(ranked)} left.")
        chosen = set(ranked[: min(max(1, round(share * len(ranked))), len(ranked) - 1)])
        taken = [row for row in rows if image_digests[row.image] in chosen]
        return taken, [row for row in rows if image_digests[row.image] not in chosen]

    train = [row for row in records if row.split in ("train", "")]
    val, test = ([row for row in records if row.split == name] for name in ("val", "test"))
    if not train:
        if val and test:
            raise VisqError("The data has validation and test rows, but none for training.")
        train, val, test = records, [], []
    if not test:  # as in VQA v2, whose test answers are not public
        test, val = val, []
    if not test:
        test, train = carve(train, settings.test, "test", "test")

    hidden: list[Record] = []
    if settings.fraction < 1:
        total = len(images(train))
        if round(settings.fraction * total) < _FEWEST_LABELLED_IMAGES:
            raise VisqError(
                f"A fraction of {settings.fraction} of {total} training images is too small to train on: "
                f"at least {_FEWEST_LABELLED_IMAGES} images must be labelled."
            )
        train, hidden = carve(train, settings.fraction, f"fraction {settings.seed}", "labelled")
        val = []  # validation labels count against the fraction
    if not val and settings.validation_from == "test" and settings.fraction == 1:
        val, test = carve(test, settings.validation, "validation", "validation")
    elif not val:
        val, train = carve(train, settings.validation, f"validation {settings.seed}", "validation")

    if words := set(settings.held_out_words):
        train, val = ([row for row in rows if not answers_with(row, words)] for rows in (train, val))
        if not train or not val:
            raise VisqError(f"Holding out {', '.join(sorted(words))} leaves no training or validation pairs.")
    return Splits(train, val, test, hidden)


def answers_with(record: Record, words: set[str]) -> bool:
    return any(not words.isdisjoint(tokenize(answer)) for answer in (record.answer, *record.votes))
