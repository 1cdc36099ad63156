"""What each study compares. How it trains its arms is in the module that it names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from datamodules.text import tokenize

Run = dict[str, Any]
Row = dict[str, Any]
Measure = Callable[[Run, Row], float | None]  # a test row's score, or None where the row does not count


@dataclass(frozen=True)
class Study:
    name: str
    module: str  # see "Adding a study" in docs/development.md
    stages: tuple[str, ...]
    arms: tuple[str, ...]  # the control first
    settings: tuple[str, ...]  # fields of a run that are compared apart
    measures: dict[str, Measure]  # the first decides the verdict
    varies: tuple[str, str] | None = None  # a list among the options, and the setting that takes each of its values
    keeps_best: tuple[str, ...] = ()  # the arms among which `best.ckpt` is chosen
    controls: dict[str, str] = field(default_factory=dict)  # for arms that are not compared with the first
    own_stages: dict[str, str] = field(default_factory=dict)  # for arms that are not one of the study's VQA networks
    all_labels: tuple[str, ...] = ()  # arms from which nothing is hidden
    takes: tuple[str, ...] = ()  # options that the runner may fill in
    labels_open_rows: bool = False  # where the data has many unlabelled rows, no label need be hidden

    def control_of(self, arm: str) -> str:
        return self.controls.get(arm, self.arms[0])


def _zero_shot(wanted: bool) -> Measure:
    return lambda run, row: row["accuracy"] if set(run["words"]).isdisjoint(tokenize(row["answer"])) != wanted else None


_ALL_STAGES = ("pretrain", "adversarial", "vqa")
_PAPER_ARMS = ("paper-labels", "paper", "paper-full")
_ACCURACY: dict[str, Measure] = {"accuracy": lambda _, row: row["accuracy"]}
STUDIES = {
    study.name: study
    for study in (
        Study(
            "augment-vqa",
            "pipelines.studies.augment",
            _ALL_STAGES,
            arms=("labels", "answers", "images"),
            settings=("model", "fraction"),
            measures=_ACCURACY,
            varies=("fractions", "fraction"),
            keeps_best=("labels", "answers", "images"),
            takes=("unlabelled", "captioner"),
            labels_open_rows=True,
        ),
        Study(
            "oracle-vqa",
            "pipelines.studies.oracle",
            ("vqa", "paper"),
            arms=("labels", "self", "caption", "teacher", "full", *_PAPER_ARMS),
            settings=("model", "fraction"),
            measures=_ACCURACY,
            varies=("fractions", "fraction"),
            keeps_best=("labels", "self", "caption", "teacher"),
            controls=dict.fromkeys(_PAPER_ARMS, "paper-labels"),
            own_stages=dict.fromkeys(_PAPER_ARMS, "paper"),
            all_labels=("full", "paper-full"),
            takes=("captioner",),
            labels_open_rows=True,
        ),
        Study(
            "active",
            "pipelines.studies.active",
            ("vqa",),
            arms=("random", "selected", "matched"),
            settings=("model", "fraction"),
            measures=_ACCURACY,
            varies=("fractions", "fraction"),
            controls={"matched": "selected"},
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
