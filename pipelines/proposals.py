"""Answers to ask about, for images that have none."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from datamodules.records import Record
from datamodules.text import answer_type, noun_phrases, phrase, tokenize
from pipelines.inference import Questioner
from pipelines.synthesis import request

_TIMES_A_PHRASE_MUST_OCCUR = 3


def propose_answers(
    questioner: Questioner, images: Sequence[str], real: Sequence[Record], count: int, seed: int
) -> list[Record]:
    """For each image, the training answers that its regions are named as, then draws from all training answers.

    The draws bring in what no region is named as (numbers, colours, yes and no); the round trip weeds them.
    """
    items = Counter(item for record in real for item in record.items)
    spelling = {phrase(item): item for item, _ in reversed(items.most_common())}
    share_of_things = sum(times for item, times in items.items() if answer_type(item) == "object") / items.total()
    rng, requests = random.Random(seed), []
    questioner.look_at(images)
    for image in images:
        regions = questioner.schema.named(questioner.regions_of(image))
        names = (phrase(regions.labels[region]) for region in regions.scores.argsort(descending=True, stable=True))
        seen = list(dict.fromkeys(spelling[name] for name in names if name and name in spelling))
        origins = dict.fromkeys(seen[: round(0.75 * share_of_things * count)], "region label")
        for item in rng.choices(list(items), list(items.values()), k=4 * count):
            if len(origins) < count:
                origins.setdefault(item, "training answers")
        requests += [request(image, (item,), origin) for item, origin in origins.items()]
    return requests


def mentioned_answers(real: Sequence[Record], words: set[str]) -> list[Record]:
    """A question that mentions a word shows that the thing is in its image. "Bin" in "garbage bin" gives both words."""
    phrases = [noun_phrases(record.question) for record in real]
    counts = Counter(found for each in phrases for found in each)
    joiner = "_" if any("_" in record.answer for record in real) else " "
    found = {}
    for record, each in zip(real, phrases, strict=True):
        for word in sorted(words.intersection(tokenize(record.question))):
            whole = (name for name in each if word in name and counts[name] >= _TIMES_A_PHRASE_MUST_OCCUR)
            answer = joiner.join(next(whole, (word,)))
            found[record.image, answer] = request(record.image, (answer,), "mentioned in a question")
    return list(found.values())


def similar_images(
    questioner: Questioner, images: Sequence[str], mentions: Sequence[Record], ratio: float
) -> list[Record]:
    """For each mentioned thing, `ratio` times as many further images: those with a region most like it."""
    known = defaultdict(set)
    for mention in mentions:
        known[mention.answer].add(mention.image)
    things = [answer for answer in known if answer_type(answer) == "object"]
    concepts = questioner.schema.concepts(things)
    if not concepts.numel() or not ratio:
        return []
    questioner.look_at(images)
    likeness = torch.stack(
        [(questioner.schema.seen(questioner.regions_of(image)) @ concepts.T).amax(0) for image in images]
    )
    requests = []
    for answer, ranking in zip(things, likeness.argsort(dim=0, descending=True, stable=True).T.tolist(), strict=True):
        fresh = [images[position] for position in ranking if images[position] not in known[answer]]
        requests += [
            request(image, (answer,), "found by likeness") for image in fresh[: round(ratio * len(known[answer]))]
        ]
    return requests
