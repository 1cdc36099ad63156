"""Augmentation (DH-GAN section 3.4): do generated pairs about the unlabelled images improve VQA?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from datamodules.images import list_images
from datamodules.records import Record
from datamodules.settings import require
from datamodules.storage import content_digests
from pipelines.inference import Answerer, Questioner
from pipelines.proposals import propose_answers
from pipelines.studies.definitions import Run
from pipelines.studies.unit import Unit
from pipelines.synthesis import Synthesis, filter_pairs, request, save_pairs, write_pairs


@dataclass
class Options:
    """
    Args:
        answers: The arm in which unlabelled images keep their true answers.
        images: The arm in which they are bare.
        proposals: Answers proposed for each bare image.
        unlabelled: The user's own folder of bare images. No label is hidden then, and there is no `answers` arm.
    """

    answers: Synthesis = field(default_factory=Synthesis)
    images: Synthesis = field(default_factory=Synthesis)
    proposals: int = 12
    unlabelled: str = ""


def bare_images(unit: Unit, options: Options) -> list[str]:
    """In an order that no label affects. A copy of a labelled, validation or test image is not a bare image."""
    splits = unit.data.splits
    if options.unlabelled:
        paths = list_images(Path(options.unlabelled))
        taken = {unit.data.corpus.image_digests[row.image] for row in splits.train + splits.val + splits.test}
    else:  # a split that the user gave is kept, even where it shares images
        paths, taken = [row.image for row in splits.hidden], set()
    by_content = {content: path for path, content in content_digests(sorted(set(paths))).items()}
    return [path for content, path in sorted(by_content.items()) if content not in taken]


def check(unit: Unit, options: Options) -> list[str]:
    require(options.proposals >= 1, "study.proposals must be >= 1.")
    images = bare_images(unit, options)
    if options.unlabelled:
        require(bool(images), f"{options.unlabelled} holds no image that is not already in the labelled data.")
    require(bool(images), "A fraction of 1 leaves no image to generate for. Lower it, or give --unlabelled FOLDER.")
    return images


def run(unit: Unit, options: Options) -> Iterator[Run]:
    questioner, real = Questioner(unit.fit_generator({})), unit.data.splits.train
    requests: dict[str, list[Record]] = {}
    if not options.unlabelled:
        requests["answers"] = [request(r.image, r.items, "true answer", r.answer_type) for r in unit.data.splits.hidden]
    requests["images"] = propose_answers(questioner, bare_images(unit, options), real, options.proposals, unit.seed)
    candidates = {
        arm: write_pairs(questioner, each, getattr(options, arm), unit.seed) for arm, each in requests.items()
    }

    for network in unit.networks:
        control = unit.fit(f"{network}/labels", {})
        yield unit.run("labels", network, control)
        answerer = Answerer(control)
        for arm, pairs in candidates.items():
            kept, dropped = filter_pairs(pairs, real, answerer, getattr(options, arm), unit.seed)
            file = save_pairs(Path(unit.folder, network, f"{arm}-pairs"), kept, dropped)
            trained = unit.fit(f"{network}/{arm}", {"data": {"synthetic": file}})
            yield unit.run(arm, network, trained, synthetic_pairs=len(kept))
