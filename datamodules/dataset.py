"""Records in, batches out."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.utils.data import Dataset
from torchvision.transforms.functional import pil_to_tensor

from datamodules.answers import answer_set, soft_targets
from datamodules.batches import Batch, Images, Prompt, Words
from datamodules.hints import Hints, needs_no_hint
from datamodules.images import load_image
from datamodules.records import Record
from datamodules.regions.types import Regions
from datamodules.schema import PAD, UNKNOWN, Schema, hinted_answer
from datamodules.text import tokenize
from datamodules.word_vectors import embed


class _Texts:
    """Tokenised texts. Words outside the vocabulary keep their own pretrained vectors."""

    def __init__(self, texts: Sequence[str], schema: Schema) -> None:
        numbers, self.known = dict(schema.word_ids), len(schema.words)
        longest = schema.text.max_words
        rows = [[numbers.setdefault(word, len(numbers)) for word in tokenize(text)[:longest]] for text in texts]
        rows = [row or [UNKNOWN] for row in rows]
        self.lengths = torch.tensor([len(row) for row in rows])
        width = int(self.lengths.max())
        self.numbers = torch.tensor([row + [PAD] * (width - len(row)) for row in rows], dtype=torch.int32)
        self.vectors = schema.tensors["word_vectors"]
        if new_words := list(numbers)[self.known :]:
            self.vectors = torch.cat([self.vectors, embed(schema.text.vectors, new_words)])

    def all_ids(self) -> torch.Tensor:
        return self.numbers.where(self.numbers < self.known, UNKNOWN).long()

    def __getitem__(self, rows: list[int]) -> Words:
        lengths = self.lengths[rows]
        numbers = self.numbers[rows, : int(lengths.max())].long()
        return Words(numbers.where(numbers < self.known, UNKNOWN), self.vectors[numbers], lengths)


class PairDataset(Dataset[Batch]):
    """Indexed by a list of rows, so that an image is read once for all its pairs in a batch."""

    def __init__(
        self,
        records: Sequence[Record],
        schema: Schema,
        regions_of: Callable[[str], Regions],
        hints: Sequence[Hints] | None = None,
        pixels: bool = False,
    ) -> None:
        self.records, self.schema, self.regions_of = records, schema, regions_of
        self.hints, self.pixels = hints, pixels
        answers = [hinted_answer(record, schema.answer_hint) for record in records]
        self.questions, self.answers = _Texts([record.question for record in records], schema), _Texts(answers, schema)
        distinct = {answer: position for position, answer in enumerate(dict.fromkeys(answers))}
        self._concepts = schema.concepts(list(distinct))
        self._concept_of = torch.tensor([distinct[answer] for answer in answers])
        self._classes = {answer_set(answer): position for position, answer in enumerate(schema.answers)}

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: list[int]) -> Batch:
        records = [self.records[row] for row in rows]
        positions = {path: position for position, path in enumerate(dict.fromkeys(r.image for r in records))}
        images = Images.pack([self.regions_of(path) for path in positions], [positions[r.image] for r in records])
        if self.pixels:
            square = (self.schema.regions.encoder_side,) * 2
            images.pixels = torch.stack([pil_to_tensor(load_image(path).resize(square)) for path in positions]) / 255
        prompt = Prompt(images, self.answers[rows], self._concepts[self._concept_of[rows]])

        hints = np.zeros((len(rows), images.mask.shape[1]), bool)
        known = np.zeros(len(rows), bool)
        targets = np.zeros((len(rows), len(self._classes)), np.float32)
        for position, (row, record) in enumerate(zip(rows, records, strict=True)):
            if self.hints is not None:
                hints[position, list(self.hints[row])] = True
                known[position] = bool(self.hints[row]) or needs_no_hint(record)
            for answer, credit in soft_targets(record).items():
                if (key := answer_set(answer)) in self._classes:
                    targets[position, self._classes[key]] = credit
        labels = map(torch.from_numpy, (hints, known, targets))
        return Batch(torch.tensor(rows), prompt, self.questions[rows], *labels)
