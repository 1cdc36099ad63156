"""A run's results as tables, for the terminal and the report alike."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from datamodules.storage import read_json
from pipelines.stage_folder import read_manifest
from pipelines.studies.definitions import STUDIES

GENERATOR_STAGES = {
    "pretrain": "pretrain",
    "continued": "pretraining continued",
    "adversarial": "adversarial",
    "no-image": "both stages with no image",
}
_QUESTION_COLUMNS = {
    "bleu4": "BLEU-4",
    "cider": "CIDEr",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "spice": "SPICE",
    "hint_f1": "Hint F1",
    "distinct_questions": "Distinct",
}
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


def current_stages(out: Path) -> list[str]:
    """Finished generator stages, less those that began from a checkpoint that has since been replaced."""
    finished = {name: manifest for name in GENERATOR_STAGES if (manifest := read_manifest(out / name))}
    base = finished.get("pretrain", {})
    return [name for name, manifest in finished.items() if manifest["finished"] >= base.get("finished", "")]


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


def _study_table(name: str, results: dict[str, Any]) -> Table:
    study, summary = STUDIES[name], results["summary"]
    settings = [key for key in study.settings if len({entry[key] for entry in summary}) > 1]
    rows, notes = [], []
    for entry in summary:
        label = ", ".join([*(f"{key} {entry[key]}" for key in settings), entry["arm"]])
        spread = f"{entry['mean']:.1f}" + ("" if entry["sd"] is None else f" ± {entry['sd']:.1f}")
        gain = "{:+.1f} [{:+.1f}, {:+.1f}]".format(entry["gain"], *entry["interval"]) if "gain" in entry else ""
        rows.append([label, entry["measure"].replace("_", " "), spread, gain, entry.get("verdict", "")])
        if "verdict" in entry and entry["measure"] == next(iter(study.measures)):
            notes.append(f"Verdict on {label}, against {study.control}: {entry['verdict']}.")
    seeds = len({run["seed"] for run in results["runs"]})
    header = ["Arm", "Measure", "Mean ± sd", "Gain [95% interval]", "Verdict"]
    return Table(f"{name}, {seeds} seed{'s' * (seeds > 1)}", header, rows, notes)


def tables_of(out: Path) -> list[Table]:
    tables = [_generator_table(out, stages)] if (stages := current_stages(out)) else []
    tables += [_vqa_table(out)] if read_manifest(out / "vqa") else []
    return tables + [
        _study_table(name, read_json(out / name / "results.json")) for name in STUDIES if read_manifest(out / name)
    ]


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
