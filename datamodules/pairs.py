"""The LightningDataModule of every stage that learns from question-answer pairs."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader

from datamodules import sources
from datamodules.batches import Batch
from datamodules.corpus import Corpus, read_pairs
from datamodules.dataset import PairDataset
from datamodules.errors import VisqError
from datamodules.feature_cache import FeatureCache
from datamodules.hints import corrupt, hint_labels, paper_subset
from datamodules.records import Record
from datamodules.regions.types import Regions
from datamodules.samplers import TrainingBatches, evaluation_batches
from datamodules.schema import AnswerHint, Schema, build_schema
from datamodules.settings import HintSettings, RegionSettings, SplitSettings, TextSettings, require
from datamodules.splits import Splits, split_records
from datamodules.word_vectors import release_encoders

EVALUATION_BATCH = 256
_IMAGES_FOR_STATISTICS = 2000


def blank_regions(_path: str) -> Regions:
    return replace(Regions.unnamed(torch.tensor([[0.0, 0.0, 1.0, 1.0]]), (1, 1)), features=torch.zeros(1, 1))


class PairsDataModule(LightningDataModule):
    """Question-answer pairs about images.

    Args:
        path: A folder, an annotation file or a public set's name. Empty means the built-in scenes.
        images: Where the images are, if not near the annotations.
        regions: How an image becomes regions.
        text: How words become numbers.
        hints: How training targets for the visual hints are made.
        split: How rows are divided.
        batch_size: Training pairs a step, on each device.
        pairs_per_image: Up to this many pairs about one image travel together, and share its encoding.
        answer_hint: What the generator is told: the answer, its type (IT2Q), or nothing (I2Q).
        blind: Show the model no image.
        synthetic: A file of generated pairs to train on as well.
        real_epochs: With `synthetic`, this many final epochs use real pairs alone.
        workers: Data-loading processes for each device.
    """

    def __init__(
        self,
        path: str = "",
        images: str = "",
        regions: RegionSettings = RegionSettings(),
        text: TextSettings = TextSettings(),
        hints: HintSettings = HintSettings(),
        split: SplitSettings = SplitSettings(),
        batch_size: int = 64,
        pairs_per_image: int = 4,
        answer_hint: AnswerHint = "answer",
        blind: bool = False,
        synthetic: str = "",
        real_epochs: int = 3,
        workers: int = 0,
    ) -> None:
        super().__init__()
        require(batch_size >= 1 and pairs_per_image >= 1, "data.batch_size and data.pairs_per_image must be >= 1.")
        self.path, self.images, self.synthetic = path, images, synthetic
        self.regions, self.text, self.hints, self.split = regions, text, hints, split
        self.batch_size, self.pairs_per_image, self.real_epochs = batch_size, pairs_per_image, real_epochs
        self.answer_hint, self.blind, self.workers = answer_hint, blind, workers
        self._cache: FeatureCache | None = None
        self._datasets: dict[str, PairDataset] = {}

    @cached_property
    def corpus(self) -> Corpus:
        return read_pairs(*sources.resolve(self.path, self.images))

    @cached_property
    def splits(self) -> Splits:
        return split_records(self.corpus.records, self.corpus.image_digests, self.split)

    @cached_property
    def generated(self) -> list[Record]:
        return read_pairs(sources.absolute(self.synthetic)).records if self.synthetic else []

    @property
    def _trainer(self) -> Trainer:
        assert self.trainer is not None
        return self.trainer

    def _fill_cache(self) -> None:
        if self.blind or (self._cache and self._cache.settings == self.regions):
            return
        rows = [*self.splits.train, *self.splits.val, *self.splits.test, *self.generated]
        self._cache = FeatureCache(self.regions, [row.image for row in rows])
        strategy = self._trainer.strategy
        self._cache.fill(strategy.root_device, self._trainer.global_rank, self._trainer.world_size)
        strategy.barrier()
        self._cache.fill(strategy.root_device)  # what other nodes wrote, when they have caches of their own

    def regions_of(self, path: str) -> Regions:
        return blank_regions(path) if self.blind or self._cache is None else self._cache[path]

    def build_schema(self) -> Schema:
        self._fill_cache()
        images = list(dict.fromkeys(row.image for row in self.splits.train))
        sample = map(self.regions_of, images[:: 1 + len(images) // _IMAGES_FOR_STATISTICS])
        train = self.splits.train + self.generated
        return build_schema(train, sample, self.regions, self.text, self.answer_hint, self.blind)

    def use(self, schema: Schema, with_hints: bool, with_pixels: bool) -> None:
        """Prepare batches as a model expects them. Its schema overrides the settings given here."""
        self.schema, self._with_hints, self._with_pixels = schema, with_hints and not schema.blind, with_pixels
        self.regions, self.text, self.answer_hint = schema.regions, schema.text, schema.answer_hint
        self.blind, self._datasets = schema.blind, {}
        self._fill_cache()

    def dataset(self, name: str) -> PairDataset:
        """`train`, `mixed` (with the synthetic pairs), `val`, `test`, or `shuffled` (test, with the wrong images)."""
        if name not in self._datasets:
            if name == "shuffled":
                self._datasets[name] = self._shuffled(self.dataset("test").records)
            else:
                records = self.splits.train + self.generated if name == "mixed" else getattr(self.splits, name)
                self._datasets[name] = self._labelled(records, training=name in ("train", "mixed"))
            release_encoders()
        return self._datasets[name]

    def _labelled(self, records: list[Record], training: bool) -> PairDataset:
        if not self._with_hints:
            return PairDataset(records, self.schema, self.regions_of, pixels=self._with_pixels)
        settings = self.hints
        if training and settings.source == "given" and all(row.hint_boxes is None for row in records):
            raise VisqError("data.hints.source is 'given', but no training row has hint_boxes.")
        given = settings.source == "given" or not training  # true hints, where known, are the better yardstick
        hints = hint_labels(
            records, lambda path: self.schema.named(self.regions_of(path)), self.text.vectors, settings, given
        )
        if settings.paper_subset:
            if not (kept := paper_subset(records, hints)):
                raise VisqError("The paper's subset leaves a split with no pairs. Set data.hints.paper_subset=false.")
            records, hints = [records[row] for row in kept], [hints[row] for row in kept]
        if training and settings.noise:
            rng, counts = random.Random(self.split.seed), (len(self.regions_of(row.image).boxes) for row in records)
            hints = [corrupt(row, count, settings.noise, rng) for row, count in zip(hints, counts, strict=True)]
        return PairDataset(records, self.schema, self.regions_of, hints)

    def _shuffled(self, records: Sequence[Record]) -> PairDataset:
        images = list(dict.fromkeys(row.image for row in records))
        random.Random(0).shuffle(images)
        another = dict(zip(images, images[1:] + images[:1], strict=True))
        return PairDataset([replace(row, image=another[row.image]) for row in records], self.schema, self.regions_of)

    def _loader(self, dataset: PairDataset, batches: TrainingBatches | list[list[int]]) -> DataLoader[Batch]:
        return DataLoader(dataset, batch_size=None, sampler=batches, num_workers=self.workers)

    def train_dataloader(self) -> DataLoader[Batch]:
        trainer = self._trainer
        mixing = self.synthetic and trainer.current_epoch < max(1, (trainer.max_epochs or 0) - self.real_epochs)
        dataset = self.dataset("mixed" if mixing else "train")
        images, seed = [row.image for row in dataset.records], getattr(trainer.lightning_module, "seed", 0)
        batches = TrainingBatches(
            images, self.batch_size, self.pairs_per_image, seed, trainer.global_rank, trainer.world_size
        )
        batches.set_epoch(trainer.current_epoch)  # workers start reading before Lightning sets it
        return self._loader(dataset, batches)

    def evaluation_loader(self, name: str) -> DataLoader[Batch]:
        dataset, trainer = self.dataset(name), self._trainer
        images = [row.image for row in dataset.records]
        return self._loader(
            dataset, evaluation_batches(images, EVALUATION_BATCH, trainer.global_rank, trainer.world_size)
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        return self.evaluation_loader("val")

    def test_dataloader(self) -> list[DataLoader[Batch]]:
        return [self.evaluation_loader(name) for name in getattr(self._trainer.lightning_module, "test_sets", ["test"])]

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self.evaluation_loader("test")
