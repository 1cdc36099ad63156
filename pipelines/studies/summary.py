"""Means over seeds, and the paired interval and verdict on each arm's gain over the control."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.storage import read_jsonl
from pipelines.studies.definitions import Measure, Row, Run, Study

_RESAMPLES = 2000


def _totals(run: Run, rows: list[Row], measure: Measure) -> np.ndarray:
    """[2, images]: each test image's summed score, and its count of rows."""
    numbers: dict[str, int] = {}
    images = [numbers.setdefault(row["image"], len(numbers)) for row in rows]
    scores = np.array([measure(run, row) for row in rows], dtype=float)
    return np.stack([np.bincount(images, np.nan_to_num(scores)), np.bincount(images, ~np.isnan(scores))])


def paired_interval(arm: np.ndarray, control: np.ndarray) -> tuple[float, float]:
    """95% limits of the mean gain over seeds, from [seeds, 2, images] totals. All runs share each draw of images."""
    rng, count = np.random.default_rng(0), arm.shape[2]
    gains = []
    for _ in range(_RESAMPLES):
        draws = np.bincount(rng.integers(count, size=count), minlength=count).astype(float)
        ours, theirs = arm @ draws, control @ draws
        if (scored := ours[:, 1] > 0).any():
            gains.append(np.mean((ours[scored, 0] - theirs[scored, 0]) / ours[scored, 1]))
    low, high = np.percentile(gains, [2.5, 97.5])
    return float(low), float(high)


def verdict(interval: tuple[float, float], gains: list[float]) -> str:
    """The interval covers the choice of test images only, so every seed must also agree."""
    if interval[0] > 0 and min(gains) > 0:
        return "helped"
    return "hurt" if interval[1] < 0 and max(gains) < 0 else "no clear difference"


def summarise(study: Study, runs: list[Run], folder: Path) -> list[dict[str, Any]]:
    """Also gives each run its measures, from its predictions. A run with no row to score has None."""

    def key(run: Run) -> tuple[Any, ...]:
        return tuple(run[setting] for setting in study.settings)

    groups: dict[tuple[Any, ...], dict[int, np.ndarray]] = defaultdict(dict)
    for run in runs:
        rows, against = read_jsonl(folder / run["predictions"]), key(run | run.get("against", {}))
        for name, measure in study.measures.items():
            totals = _totals(run, rows, measure)
            run[name] = float(totals[0].sum() / totals[1].sum()) if totals[1].any() else None
            if totals[1].any():
                groups[name, against, run["arm"], key(run)][run["seed"]] = totals
    stacked = {group: np.stack([by_seed[seed] for seed in sorted(by_seed)]) for group, by_seed in groups.items()}
    means = {group: totals[:, 0].sum(1) / totals[:, 1].sum(1) for group, totals in stacked.items()}
    summary, order = [], list(dict.fromkeys(group[:2] for group in groups))
    for group in sorted(groups, key=lambda group: order.index(group[:2])):
        (name, against, arm, settings), scores = group, means[group]
        entry = {"arm": arm, **dict(zip(study.settings, settings, strict=True)), "measure": name, "seeds": len(scores)}
        entry |= {"mean": scores.mean(), "sd": scores.std(ddof=1) if len(scores) > 1 else None}
        if (control := (name, against, study.control_of(arm), against)) != group:
            gains, interval = (scores - means[control]).tolist(), paired_interval(stacked[group], stacked[control])
            entry |= {"control": control[2], "gain": np.mean(gains), "gains": gains, "interval": interval}
            entry["verdict"] = verdict(interval, gains)
        summary.append(entry)
    return summary
