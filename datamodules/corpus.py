"""A data set, read and checked: every record, with the path of its image."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from datamodules import readers
from datamodules.errors import VisqError, listing
from datamodules.images import ImageIndex, list_images
from datamodules.records import Record
from datamodules.storage import content_digests, digest
from datamodules.text import tokenize

MAX_TEXT_CHARACTERS = 2000
_LEVELS_SEARCHED = 3


@dataclass
class Corpus:
    files: list[Path]
    records: list[Record]
    problems: list[str]

    @cached_property
    def image_digests(self) -> dict[str, str]:
        return content_digests(record.image for record in self.records)

    def shared_images(self) -> int:
        """How many images the source lists both for training and for validation or testing."""
        train, held_out = (
            {self.image_digests[record.image] for record in self.records if record.split in splits}
            for splits in (["train"], ["val", "test"])
        )
        return len(train & held_out)

    def fingerprint(self) -> str:
        """Changes with any label or image, but not when the data moves."""
        digests = self.image_digests
        return digest(
            [
                (r.id, digests[r.image], r.split, r.question, r.items, r.votes, r.answer_type, r.caption, r.hint_boxes)
                for r in self.records
            ]
        )


def read_corpus(path: Path, images: Path | None = None) -> Corpus:
    """Rows that cannot be used are left out of `records`, and described in `problems`."""
    files = readers.annotation_files(path)
    records = [record for file in files for record in readers.read(file)]
    if images is not None and not images.is_dir():
        raise VisqError(f"{images}: no such folder (--images).")
    roots = [images] if images else list(_folders_around(path))
    found = _locate({(record.image, record.split) for record in records if record.image}, roots)
    usable, problems = [], []
    for record in records:
        if problem := _problem(record):
            problems.append(f"{record.origin}: {problem}.")
        elif (record.image, record.split) not in found:
            problems.append(f"{record.origin}: the image '{record.image}' was not found.")
        else:
            record.image = found[record.image, record.split]
            usable.append(record)
    if not found:
        problems = [
            f"None of the images, such as '{records[0].image}', is in or near {roots[0]}. Give --images FOLDER."
        ]
    return Corpus(files, usable, problems)


def read_pairs(path: Path, images: Path | None = None) -> Corpus:
    """A corpus of question-answer pairs in which every row is usable."""
    corpus = read_corpus(path, images)
    if corpus.problems:
        raise VisqError(f"{path} cannot be used as it is:{listing(corpus.problems)}")
    if not corpus.records[0].question:
        raise VisqError(f"{path} holds captions, and this needs question-answer pairs.")
    return corpus


def _problem(record: Record) -> str:
    if max(len(record.question), len(record.answer), len(record.caption)) > MAX_TEXT_CHARACTERS:
        return f"a text is over the limit of {MAX_TEXT_CHARACTERS} characters"
    if not record.image:
        return "no image is named"
    if record.caption:
        return ""
    return "the text has no words" if not tokenize(record.question) else "" if record.items else "the answer is empty"


def _folders_around(path: Path) -> Iterator[Path]:
    """The data's folder and those just above it, short of the user's home and the top of the disk."""
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    yield folder
    for parent in folder.parents[: _LEVELS_SEARCHED - 1]:
        if len(parent.parts) > 2 and not Path.home().is_relative_to(parent):
            yield parent


def _locate(wanted: set[tuple[str, str]], roots: list[Path]) -> dict[tuple[str, str], str]:
    """Use the nearest folder that holds any of the images: a namesake further off is another picture."""
    found = {key: key[0] for key in wanted if Path(key[0]).is_absolute() and Path(key[0]).is_file()}
    for root in roots if len(found) < len(wanted) else []:
        index = ImageIndex(list_images(root))
        nearby = {key: path for key in sorted(wanted - found.keys()) if (path := index.find(*key))}
        if nearby:
            return found | nearby
    return found
