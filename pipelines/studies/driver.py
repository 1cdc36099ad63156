"""Run a study: split it into units of one seed and setting, give each a process, and summarise."""

import shutil
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

from datamodules.console import console
from datamodules.errors import VisqError
from datamodules.storage import atomic_path, digest, identify_all, read_json, write_json
from pipelines.plan import Plan
from pipelines.processes import run_modules, usable_cores
from pipelines.stage_folder import config_hash, finish, is_done, set_aside
from pipelines.studies.definitions import Run, Study

_WORKER = "pipelines.studies.worker"
_MOST_JOBS = 4


def _listed(options: dict[str, Any], key: str, kinds: tuple[type, ...]) -> list[Any]:
    values = options.pop(key)
    values = values if isinstance(values, list) else [values]
    if not values or not all(type(value) in kinds for value in values):
        raise VisqError(f"study.{key} must be a list of {'names' if str in kinds else 'numbers'}, not {values}.")
    return list(dict.fromkeys(values))


def _units(plan: Plan, study: Study, options: dict[str, Any], out: Path) -> list[dict[str, Any]]:
    seeds = _listed(options, "seeds", (int,))
    networks = _listed(options, "models", (str,)) if "models" in options else []
    networks = [item.value for item in plan.overrides if item.key == "model.network"][-1:] or networks
    settings: list[dict[str, float]] = [{}]
    if study.varies:
        settings = [{study.varies[1]: float(value)} for value in _listed(options, study.varies[0], (int, float))]
    units = []
    for setting in settings:
        for seed in seeds:
            folder = out / study.name / "-".join([*(f"{key}{value}" for key, value in setting.items()), f"seed{seed}"])
            split = {"seed": seed} | {key: value for key, value in setting.items() if key == "fraction"}
            fixed = {"seed_everything": seed, "data": {"split": split}}
            configs = {
                stage: plan.config(stage, folder, [f"{study.name}-{stage}"], fixed)
                for stage in study.stages
                if stage != "vqa"
            }
            for network, arm in product(networks, study.arms):
                chosen = fixed | {"model": {"network": network}}
                configs[f"{network}/{arm}"] = plan.config(
                    "vqa", folder, [f"{study.name}-vqa", f"{study.name}-{arm}"], chosen
                )
            place = {"folder": str(folder), "out": str(out), "inputs": plan.fingerprint}
            units.append(
                {"study": study.name, "seed": seed, "setting": setting, "options": options, "configs": configs} | place
            )
    return units


def run_study(plan: Plan, study: Study, out: Path, unlabelled: Path | None) -> None:
    folder, options = out / study.name, plan.study_options(study.name)
    jobs = options.pop("jobs", min(usable_cores(), _MOST_JOBS))
    if not isinstance(jobs, int) or jobs < 1:
        raise VisqError("study.jobs must be a whole number, at least 1.")
    if unlabelled:
        if not unlabelled.is_dir():
            raise VisqError(f"{unlabelled}: no such folder (--unlabelled).")
        options |= {"unlabelled": str(unlabelled), "fractions": [1.0]}
    units = _units(plan, study, options, out)
    described = [[unit["seed"], unit["setting"], *map(config_hash, unit["configs"].values())] for unit in units]
    hashes = {"config": digest([identify_all(options), described]), "inputs": plan.fingerprint}
    if is_done(folder, hashes):
        console.print(f"{study.name} is up to date.")
        return

    console.print(f"Running {study.name}", style="bold")
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        files = [str(Path(scratch, f"{position}.json")) for position in range(len(units))]
        for file, unit in zip(files, units, strict=True):
            write_json(Path(file), unit)
        run_modules([[_WORKER, "--prepare", *files]])
        old = [folder / name for name in ("manifest.json", "results.json", "best.ckpt")]
        set_aside([path for path in old if path.exists()], out)
        run_modules([[_WORKER, file] for file in files], at_once=jobs)
    runs = [run for unit in units for run in read_json(Path(unit["folder"], "runs.json"))]

    from pipelines.studies.summary import summarise

    results: dict[str, Any] = {"runs": runs, "summary": summarise(study, runs, folder)}
    if not results["summary"]:
        raise VisqError(f"{study.name}: no test row can be scored.")
    if study.keeps_best:
        results["best"] = best = best_run(runs)
        with atomic_path(folder / "best.ckpt") as draft:
            shutil.copyfile((folder / best["predictions"]).with_name("best.ckpt"), draft)
    write_json(folder / "results.json", results)
    finish(folder, hashes, started, seeds=sorted({unit["seed"] for unit in units}))


def best_run(runs: list[Run]) -> Run:
    """By validation scores alone: the best arm on average, then its best seed."""
    arms = defaultdict(list)
    for run in runs:
        arms[run["arm"], run["model"], run["fraction"]].append(run)
    best_arm = max(arms.values(), key=lambda seeds: mean(run["validation_score"] for run in seeds))
    return max(best_arm, key=lambda run: run["validation_score"])
