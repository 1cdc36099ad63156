"""What the generator's two stages share: the supervised loss, decoding, and scoring."""

from math import sqrt
from typing import Any, ClassVar

import torch
from torch import Tensor

from datamodules.batches import Batch
from datamodules.regions.types import Regions
from datamodules.schema import Schema
from datamodules.settings import require
from datamodules.text import phrase
from lightning_modules import checkpoints
from lightning_modules.metrics import java
from lightning_modules.metrics.baseline import typical_questions
from lightning_modules.metrics.questions import Bleu, Cider, HintF1, RougeL, hint_f1
from lightning_modules.networks.generator import Encoding, Generator
from lightning_modules.networks.losses import focal_hint_loss
from lightning_modules.networks.search import Questions, beam_search, log_likelihood, unroll
from lightning_modules.stage import Row, Schedule, Stage, percent

GENERATOR_KINDS = ("pretrain", "adversarial")


def texts_of(questions: Questions, schema: Schema) -> list[str]:
    rows = zip(questions.ids.tolist(), questions.lengths.tolist(), strict=True)
    return [" ".join(schema.words[word] for word in ids[:length]) for ids, length in rows]


def shown_hints(encoding: Encoding) -> Tensor:
    """The predicted hints. Where no region reaches p = 0.5, the likeliest one is still worth showing."""
    logits = encoding.hint_logits.masked_fill(~encoding.mask, -torch.inf)
    likeliest = torch.zeros_like(encoding.mask).scatter(1, logits.argmax(1, keepdim=True), True)
    return encoding.predicted_hints() | (likeliest & logits.isfinite())


def hint_chances(encoding: Encoding) -> list[dict[int, float]]:
    rows = zip(shown_hints(encoding).tolist(), encoding.hint_logits.sigmoid().tolist(), strict=True)
    return [{region: chances[region] for region, shown in enumerate(mask) if shown} for mask, chances in rows]


def described_hints(chances: dict[int, float], regions: Regions) -> list[Row]:
    boxes = regions.boxes.tolist()
    return [
        {"box": [round(x, 1) for x in boxes[region]], "label": regions.labels[region], "score": round(100 * chance, 2)}
        for region, chance in sorted(chances.items(), key=lambda item: -item[1])
    ]


class Questioning(Stage):
    """A stage that trains the generator.

    Args:
        lr: The generator's learning rate.
        weight_decay: Decoupled, as in AdamW.
        schedule: `cosine` warms up and then decays to zero.
        clip: The largest gradient norm.
        init_from: A checkpoint of either generator stage to start from. It decides the architecture and vocabulary.
        hint_weight: Alpha of Eq. 6.
        focal_scale: Eta of Eq. 5.
        focal_exponent: Lambda of Eq. 5.
        label_smoothing: Of the language loss.
        beam: The beam width in evaluation; 1 is greedy.
        length_penalty: Beams are ranked by log P / length ** this.
        temperature: Above 0, evaluation samples its questions.
        select_on_cider: Choose the best checkpoint by the geometric mean of BLEU-4 and CIDEr, not BLEU-4 alone.
        meteor: Score the test set with METEOR, if Java is installed.
        spice: Score the test set with SPICE.
    """

    test_sets: ClassVar[list[str]] = ["test", "shuffled"]
    needs_hints = True

    def __init__(
        self,
        lr: float = 2e-3,
        weight_decay: float = 0.05,
        schedule: Schedule = "cosine",
        clip: float = 2.0,
        init_from: str = "",
        hint_weight: float = 0.1,
        focal_scale: float = 4.0,
        focal_exponent: float = 2.0,
        label_smoothing: float = 0.0,
        beam: int = 1,
        length_penalty: float = 1.0,
        temperature: float = 0.0,
        select_on_cider: bool = True,
        meteor: bool = True,
        spice: bool = False,
    ) -> None:
        super().__init__({}, lr, weight_decay, schedule, clip)
        require(beam >= 1 and temperature >= 0, "model.beam must be >= 1, and model.temperature >= 0.")
        require(beam == 1 or not temperature, "Choose model.beam or model.temperature, not both.")
        if spice:
            java.require_spice()
        self.init_from, self.label_smoothing = init_from, label_smoothing
        self.hint_weight, self.focal_scale, self.focal_exponent = hint_weight, focal_scale, focal_exponent
        self.beam, self.length_penalty, self.temperature = beam, length_penalty, temperature
        self.select_on_cider, self.meteor, self.spice = select_on_cider, meteor, spice

    def build(self) -> None:
        self.generator = Generator(self.schema, **self.architecture["generator"])

    def start(self) -> None:
        if not self.init_from:
            return super().start()
        checkpoint = checkpoints.read_checkpoint(self.init_from)
        saved = checkpoints.contents(checkpoint, GENERATOR_KINDS, self.init_from)
        self.architecture["generator"] = saved["architecture"]["generator"]
        self.adopt(Schema.from_checkpoint(saved["schema"]))
        checkpoints.load_part(self.generator, checkpoint, "generator")

    def supervised_loss(self, encoding: Encoding, batch: Batch) -> Tensor:
        """Eq. 6."""
        questions = Questions(batch.question.ids, batch.question.lengths)
        log_p = log_likelihood(self.generator.decoder, encoding.guided_by(), questions, smoothing=self.label_smoothing)
        loss = -log_p.sum() / (questions.lengths + 1).sum()
        if self.generator.hints is None:
            return loss
        taught = encoding.mask & batch.hints_known[:, None]
        hint_loss = focal_hint_loss(encoding.hint_logits, batch.hints, taught, self.focal_scale, self.focal_exponent)
        return loss + self.hint_weight * hint_loss

    def decode(self, encoding: Encoding) -> Questions:
        decoder, context, limit = self.generator.decoder, encoding.guided_by(), self.generator.max_words
        if self.beam > 1:
            return beam_search(decoder, context, limit, self.beam, self.length_penalty)
        return unroll(decoder, context, limit, torch.full((len(encoding.mask),), self.temperature, device=self.device))

    def predict_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> list[Row]:
        if self.temperature:
            torch.manual_seed(hash((self.seed, int(batch.rows[0]))) % 2**32)
        encoding = self.generator(batch.prompt)
        rows = zip(
            batch.rows.tolist(), texts_of(self.decode(encoding), self.schema), hint_chances(encoding), strict=True
        )
        return [{"row": row, "question": question, "hints": hints} for row, question, hints in rows]

    def _hint_masks(self, rows: list[Row], name: str) -> tuple[Tensor, Tensor]:
        """Predicted and target hints, each [rows, N]."""
        sets = [row["hints"] for row in rows], self.data.dataset(name).hints or [()] * len(rows)
        regions = range(1 + max(max(hints, default=0) for side in sets for hints in side))
        predicted, targets = (torch.tensor([[r in hints for r in regions] for hints in side]) for side in sets)
        return predicted, targets

    def _text_scores(self, questions: list[str], name: str, thorough: bool = False) -> dict[str, Any]:
        references = [[phrase(record.question)] for record in self.data.dataset(name).records]
        scores = {f"bleu{n}": value for n, value in enumerate(percent(Bleu(), questions, references), 1)}
        metrics = {"cider": Cider(), "rouge_l": RougeL()}
        if thorough and self.meteor and java.java_version():
            metrics["meteor"] = java.Meteor()
        if thorough and self.spice:
            metrics["spice"] = java.Spice()
        scores |= {metric_name: percent(metric, questions, references) for metric_name, metric in metrics.items()}
        return scores | {"distinct_questions": len(set(questions)), "pairs": len(questions)}

    def score(self, rows: list[Row], name: str) -> dict[str, Any]:
        scores = self._text_scores([row["question"] for row in rows], name, thorough=name == "test")
        predicted, targets = self._hint_masks(rows, name)
        if self.generator.hints is not None and targets.any():
            scores["hint_f1"] = percent(HintF1(), predicted, targets)
        if name == "val":
            scores["score"] = sqrt(scores["bleu4"] * scores["cider"]) if self.select_on_cider else scores["bleu4"]
        return scores

    def score_test(self, *rows: list[Row]) -> dict[str, Any]:
        baseline = typical_questions(self.data.dataset("train").records, self.data.dataset("test").records)
        return self.score(rows[0], "test") | {
            "shuffled_images": self._text_scores([row["question"] for row in rows[1]], "test"),
            "no_image_baseline": self._text_scores(baseline, "test"),
        }

    def describe(self, rows: list[Row], name: str) -> list[Row]:
        predicted, targets = self._hint_masks(rows, name)
        hint_scores = zip((100 * hint_f1(predicted, targets)).tolist(), targets.any(1).tolist(), strict=True)
        described, image, regions = [], None, None
        for row, record, (f1, known) in zip(rows, self.data.dataset(name).records, hint_scores, strict=True):
            if regions is None or record.image != image:
                image, regions = record.image, self.schema.named(self.data.regions_of(record.image))
            described.append(
                {
                    "id": record.id,
                    "image": record.image,
                    "answer": record.answer,
                    "question": row["question"],
                    "reference": phrase(record.question),
                    "hints": [] if self.schema.blind else described_hints(row["hints"], regions),
                    "hint_f1": f1 if known else None,
                }
            )
        return described
