"""What each study compares. How it trains its arms is in the module that it names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from datamodules.text import tokenize

Run = dict[str, Any]
Row = dict[str, Any]
Measure = Callable[[Run, Row], float | None]  # a test row's score, or None where the row does not count


@dataclass(frozen=True)
class Study:
    name: str
    module: str  # has `Options`, `check` (returns any images beyond the data's) and `run` (yields a unit's runs)
    stages: tuple[str, ...]
    arms: tuple[str, ...]  # the control first
    settings: tuple[str, ...]  # fields of a run that are compared apart
    measures: dict[str, Measure]  # the first decides the verdict
    varies: tuple[str, str] | None = None  # a list among the options, and the setting that takes each of its values
    keeps_best: bool = False

    @property
    def control(self) -> str:
        return self.arms[0]


def _zero_shot(wanted: bool) -> Measure:
    return lambda run, row: row["accuracy"] if set(run["words"]).isdisjoint(tokenize(row["answer"])) != wanted else None


_ALL_STAGES = ("pretrain", "adversarial", "vqa")
STUDIES = {
    study.name: study
    for study in (
        Study(
            "augment-vqa",
            "pipelines.studies.augment",
            _ALL_STAGES,
            arms=("labels", "answers", "images"),
            settings=("model", "fraction"),
            measures={"accuracy": lambda _, row: row["accuracy"]},
            varies=("fractions", "fraction"),
            keeps_best=True,
        ),
        Study(
            "zeroshot",
            "pipelines.studies.zeroshot",
            _ALL_STAGES,
            arms=("labels", "generated"),
            settings=("model", "fraction"),
            measures={"accuracy": _zero_shot(True), "other_accuracy": _zero_shot(False)},
        ),
        Study(
            "hint-noise",
            "pipelines.studies.hint_noise",
            _ALL_STAGES[:2],
            arms=("pretrain", "adversarial"),
            settings=("noise",),
            measures={"hint_f1": lambda _, row: row["hint_f1"]},
            varies=("noises", "noise"),
        ),
    )
}
