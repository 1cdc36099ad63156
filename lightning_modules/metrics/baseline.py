"""The no-image baseline: the most typical training question for each answer."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import hypot, log

from datamodules.records import Record
from datamodules.text import tokenize
from lightning_modules.metrics.ngrams import ORDERS

_MOST_QUESTIONS_COMPARED = 2000
Gram = tuple[str, ...]


def _grams(words: Gram) -> set[Gram]:
    return {words[start : start + size] for size in range(1, ORDERS + 1) for start in range(len(words) - size + 1)}


def _most_typical(questions: list[Gram], rarity: dict[Gram, float]) -> str:
    """The question with the highest mean tf-idf cosine to them all."""
    vectors, centre = {}, defaultdict[Gram, float](float)
    for question, count in Counter(questions[:_MOST_QUESTIONS_COMPARED]).items():
        weights = {gram: rarity[gram] for gram in sorted(_grams(question))}
        length = hypot(*weights.values()) or 1
        vectors[question] = {gram: weight / length for gram, weight in weights.items()}
        for gram, weight in vectors[question].items():
            centre[gram] += count * weight
    return " ".join(max(vectors, key=lambda words: sum(centre[gram] * w for gram, w in vectors[words].items())))


def typical_questions(train: Sequence[Record], test: Sequence[Record]) -> list[str]:
    by_answer, everything = defaultdict(list), [tokenize(record.question) for record in train]
    for record, question in zip(train, everything, strict=True):
        by_answer[record.answer].append(question)
    documents = Counter(gram for question in everything for gram in _grams(question))
    rarity = {gram: log(len(train) / count) for gram, count in documents.items()}
    wanted = {record.answer for record in test} & by_answer.keys()
    typical = {answer: _most_typical(by_answer[answer], rarity) for answer in wanted}
    fallback = _most_typical(everything, rarity)
    return [typical.get(record.answer, fallback) for record in test]
