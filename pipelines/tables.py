"""A run's results as tables, for the terminal and the report alike."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from datamodules.storage import read_json
from pipelines.run_folder import GENERATOR_STAGES, current_stages
from pipelines.stage_folder import read_manifest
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
        spread = f"{entry['mean']:.1f}" + ("" if entry["sd"] is None else f" ± {entry['sd']:.1f}")
        gain = "{:+.1f} [{:+.1f}, {:+.1f}]".format(entry["gain"], *entry["interval"]) if "gain" in entry else ""
        rows.append([label, entry["measure"].replace("_", " "), spread, gain, entry.get("verdict", "")])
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


def study_tables(name: str, results: dict[str, Any]) -> list[Table]:
    runs, labelled = results["runs"], {"labelled_images": "Images", "labelled_pairs": "Pairs"}
    return [
        _study_table(name, results),
        *_means_table("The oracles' labels (for paper: the window holds the answer)", _ORACLE_COLUMNS, runs),
        *_means_table("The second paper's Table 1", {"mean_test_loss": "Test loss, mean over epochs"}, runs, digits=2),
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
