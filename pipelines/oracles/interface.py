"""What every oracle offers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Said(NamedTuple):
    text: str
    weight: float  # how sure the oracle is, from 0 to 1


class Oracle(Protocol):
    """Stands in for a person. It is given images and questions, and never an answer."""

    def describe(self, images: Sequence[str]) -> list[list[Said]]:
        """Captions of each image, or names of what it shows."""

    def answer(self, asked: Sequence[tuple[str, str]]) -> list[list[Said]] | None:
        """Answers to each image and question, the likeliest first. None from an oracle that only describes."""
