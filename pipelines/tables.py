"""A run's results as tables, for the terminal and the report alike."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from datamodules.storage import read_json
from pipelines.run_folder import GENERATOR_STAGES, current_stages
from pipelines.stage_folder import read_manifest
from pipelines.studies import published
from pipelines.studies.definitions import STUDIES

_QUESTION_COLUMNS = {
    "bleu4": "BLEU-4",
    "cider": "CIDEr",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "spice": "SPICE",
    "hint_f1": "Hint F1",
    "distinct_questions": "Distinct",
    "distinct_captions": "Distinct",
}
_ORACLE_COLUMNS = {"coverage": "Coverage", "oracle_accuracy": "Oracle alone", "label_accuracy": "Label accuracy"}
_ANSWER_COLUMNS = {"accuracy": "Accuracy", "wups@0.9": "WUPS@0.9", "wups@0.0": "WUPS@0.0", "pairs": "Pairs"}


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def _spread(mean: float, sd: float | None, digits: int = 1) -> str:
    return f"{mean:.{digits}f}" + ("" if sd is None else f" ± {sd:.{digits}f}")


def _scores_table(title: str, columns: dict[str, str], systems: dict[str, dict[str, Any]]) -> Table:
    present = [key for key in columns if any(key in scores for scores in systems.values())]
    rows = [[name, *(_cell(scores.get(key)) for key in present)] for name, scores in systems.items()]
    return Table(title, ["", *(columns[key] for key in present)], rows)


def _generator_table(out: Path, stages: list[str]) -> Table:
    systems, baseline = {}, {}
    for stage in stages:
        scores = systems[GENERATOR_STAGES[stage]] = read_json(out / stage / "metrics.json")
        baseline = scores["no_image_baseline"]
        if stage in ("pretrain", "adversarial"):
            systems[f"{stage}, shuffled images"] = scores["shuffled_images"]
    systems["no-image baseline (lookup)"] = baseline
    return _scores_table(f"Questions, on {baseline['pairs']:,} test pairs", _QUESTION_COLUMNS, systems)


def _vqa_table(out: Path) -> Table:
    scores = read_json(out / "vqa" / "metrics.json")
    systems = {"all": scores} | {f"{name} answers": part for name, part in scores["by_answer_type"].items()}
    if len(scores["by_answer_size"]) > 1:
        systems["single-item answers"] = scores["by_answer_size"]["single"]
    table = _scores_table("VQA, on the test pairs", _ANSWER_COLUMNS, systems)
    if "wups@0.9" not in scores:
        table.notes.append("WUPS needs WordNet: python -m nltk.downloader wordnet, or set NLTK_DATA.")
    return table


def arm_labels(name: str, summary: list[dict[str, Any]]) -> list[str]:
    """Each entry's arm, with those of its settings that the arm's name does not imply."""
    by_arm = [[entry for entry in summary if entry["arm"] == arm] for arm in {entry["arm"] for entry in summary}]
    varied = [key for key in STUDIES[name].settings if any(len({e[key] for e in same}) > 1 for same in by_arm)]
    return [", ".join([*(f"{key} {entry[key]}" for key in varied), entry["arm"]]) for entry in summary]


def _study_table(name: str, results: dict[str, Any]) -> Table:
    study, summary, rows, notes = STUDIES[name], results["summary"], [], []
    for label, entry in zip(arm_labels(name, summary), summary, strict=True):
        gain = "{:+.1f} [{:+.1f}, {:+.1f}]".format(entry["gain"], *entry["interval"]) if "gain" in entry else ""
        rows.append(
            [
                label,
                entry["measure"].replace("_", " "),
                _spread(entry["mean"], entry["sd"]),
                gain,
                entry.get("verdict", ""),
            ]
        )
        if "verdict" in entry and entry["measure"] == next(iter(study.measures)):
            notes.append(f"Verdict on {label}, against {study.control_of(entry['arm'])}: {entry['verdict']}.")
    seeds = len({run["seed"] for run in results["runs"]})
    header = ["Arm", "Measure", "Mean ± sd", "Gain [95% interval]", "Verdict"]
    return Table(f"{name}, {seeds} seed{'s' * (seeds > 1)}", header, rows, notes)


def _means_table(title: str, columns: dict[str, str], runs: list[dict[str, Any]], digits: int = 1) -> list[Table]:
    """Of the runs that have the first column, by arm and fraction."""
    groups = defaultdict(list)
    for run in (run for run in runs if next(iter(columns)) in run):
        groups[f"{run['arm']}, fraction {run['fraction']}"].append(run)
    values = {
        name: [[run[key] for run in same if run.get(key) is not None] for key in columns]
        for name, same in groups.items()
    }
    rows = [[name, *(f"{fmean(each):.{digits}f}" if each else "" for each in row)] for name, row in values.items()]
    return [Table(title, ["", *columns.values()], rows)] if rows else []


def _beside_published(
    title: str, columns: dict[str, dict[str, list[float]]], paper: published.Table, digits: int = 1
) -> list[Table]:
    """`columns` hold each arm's value for each seed. Arms that were not run are left out, and other systems quoted."""
    columns = {heading: arms for heading, arms in columns.items() if arms}

    def cell(values: list[float]) -> str:
        places = 0 if isinstance(values[0], int) else digits
        return _spread(fmean(values), stdev(values) if values[1:] else None, places)

    rows = [
        [system, *(cell(arms[arm]) if arm in arms else "" for arms in columns.values())]
        + [" / ".join(f"{value:.2f}" for value in values) for values in figures]
        for system, (arm, *figures) in paper.rows.items()
    ]
    rows = [row for row in rows if any(row[1:])]
    return [Table(title, ["", *columns, *paper.columns], rows, [paper.note])] if columns else []


def _by_arm(runs: list[dict[str, Any]], key: str, **settings: Any) -> dict[str, list[float]]:
    arms = defaultdict(list)
    for run in runs:
        if run.get(key) is not None and settings.items() <= (run | run.get("against", {})).items():
            arms[run["arm"]].append(run[key])
    return arms


def _papers_tables(name: str, runs: list[dict[str, Any]]) -> list[Table]:
    if name == "ablations":
        columns = {heading: _by_arm(runs, key) for key, heading in _QUESTION_COLUMNS.items() if "caption" not in key}
        without_hints = {heading: arms for heading, arms in columns.items() if heading != "Hint F1"}
        return [
            *_beside_published("DH-GAN's Table 1", without_hints, published.SYSTEMS),
            *_beside_published("DH-GAN's Table 3", columns, published.ABLATIONS),
        ]
    if name == "zeroshot":
        columns = {run["model"]: _by_arm(runs, "accuracy", model=run["model"]) for run in runs}
        return _beside_published("DH-GAN's Table 4", columns, published.ZERO_SHOT)
    shares = sorted({run["fraction"] for run in runs if run["arm"] == "paper"})
    columns = {f"Test loss, {share:.0%} labelled": _by_arm(runs, "mean_test_loss", fraction=share) for share in shares}
    return _beside_published("The second paper's Table 1", columns, published.TEST_LOSS, digits=2)


def study_tables(name: str, results: dict[str, Any]) -> list[Table]:
    runs, labelled = results["runs"], {"labelled_images": "Images", "labelled_pairs": "Pairs"}
    return [
        _study_table(name, results),
        *_means_table("The oracles' labels (for paper: the window holds the answer)", _ORACLE_COLUMNS, runs),
        *_papers_tables(name, runs),
        *_means_table("What each arm had labelled", labelled, runs, digits=0),
    ]


def stage_tables(out: Path) -> list[Table]:
    tables = [_generator_table(out, stages)] if (stages := current_stages(out)) else []
    tables += [_vqa_table(out)] if read_manifest(out / "vqa") else []
    if read_manifest(out / "captioner"):
        scores = read_json(out / "captioner" / "metrics.json")
        tables.append(
            _scores_table(f"Captions, on {scores['images']:,} test images", _QUESTION_COLUMNS, {"captioner": scores})
        )
    return tables


def finished_studies(out: Path) -> dict[str, Any]:
    return {name: read_json(out / name / "results.json") for name in STUDIES if read_manifest(out / name)}


def tables_of(out: Path) -> list[Table]:
    return stage_tables(out) + [table for study in finished_studies(out).items() for table in study_tables(*study)]


def print_results(out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    for table in tables_of(out):
        drawn = RichTable(*table.header, title=table.title, title_justify="left", box=box.SIMPLE_HEAD)
        for row in table.rows:
            drawn.add_row(*row)
        console.print(drawn, *table.notes, "", sep="\n")
    for path in [*(folder for folder in sorted(out.iterdir()) if read_manifest(folder)), out / "report.html"]:
        console.print(str(path), soft_wrap=True)
