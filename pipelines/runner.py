"""`visq run`: bring a target and the stages before it up to date. Nothing here imports torch."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from datamodules import sources
from datamodules.console import console
from datamodules.corpus import read_pairs
from datamodules.errors import VisqError
from pipelines import overrides, report, tables
from pipelines.overrides import HARDWARE, Override, merged
from pipelines.plan import Config, Plan
from pipelines.processes import run_modules
from pipelines.stage_folder import config_hash, ensure_stage, is_done, read_manifest
from pipelines.studies.definitions import STUDIES
from pipelines.studies.driver import run_study

_BLIND = {"data": {"blind": True}}


@dataclass(frozen=True)
class Step:
    name: str  # its folder
    stage: str
    starts_from: str = ""
    fixed: Config = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    own: str  # the stage that plain overrides are for
    steps: tuple[Step, ...] = ()
    studies: tuple[str, ...] = ()


_GENERATOR = Step("pretrain", "pretrain"), Step("adversarial", "adversarial", "pretrain")
_CONTROLS = (
    Step("continued", "pretrain", "pretrain"),
    Step("no-image-pretrain", "pretrain", fixed=_BLIND),
    Step("no-image", "adversarial", "no-image-pretrain", _BLIND),
)
_VQA = Step("vqa", "vqa")
TARGETS = {
    "pretrain": Target("pretrain", _GENERATOR[:1]),
    "adversarial": Target("adversarial", _GENERATOR),
    "controls": Target("adversarial", _GENERATOR + _CONTROLS),
    "vqa": Target("vqa", (_VQA,)),
    "augment-vqa": Target("vqa", studies=("augment-vqa",)),
    "zeroshot": Target("vqa", studies=("zeroshot",)),
    "hint-noise": Target("adversarial", studies=("hint-noise",)),
    "demo": Target("adversarial", (*_GENERATOR, _VQA), ("augment-vqa", "zeroshot")),
}


def run(name: str, data: str, out: Path, preset: str, arguments: Sequence[str], images: str, unlabelled: str) -> None:
    target = TARGETS[name]
    stages = [step.name for step in target.steps]
    for study in target.studies:
        stages += [*STUDIES[study].stages, "study"]
    asked = overrides.parse(arguments, target.own, list(dict.fromkeys(stages)))
    if unlabelled and name != "augment-vqa":
        raise VisqError("--unlabelled is an option of augment-vqa.")
    path, image_folder = sources.resolve(data, images)
    remembered = _remembered(name, out, asked)
    everything = [*chain.from_iterable(remembered.values()), *asked]
    plan = Plan(preset, path, image_folder, read_pairs(path, image_folder), not data, everything)
    remembered[name] = [item for item in everything if item.key not in HARDWARE and item.stage in ("", name)]
    if shared := plan.corpus.shared_images():
        console.print(f"The given split is kept, but {shared} held-out images are in training too, which lifts scores.")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock", timeout=0):
            _run_steps(plan, target.steps, out, remembered)
            for study in target.studies:
                run_study(plan, STUDIES[study], out, sources.absolute(unlabelled) if unlabelled else None)
            report.write_report(out)
    except Timeout as error:
        raise VisqError(f"Another command is working in {out}. Wait for it, or choose another --out.") from error
    tables.print_results(out)


def _remembered(name: str, out: Path, asked: list[Override]) -> dict[str, list[Override]]:
    """A later target builds on what `make pretrain ARGS=...` made, unless it is told otherwise."""
    earlier = [step.name for step in TARGETS[name].steps if step.name != name and name != "demo"]
    addressed = {item.stage for item in asked}
    saved = {stage: read_manifest(out / stage).get("overrides", []) for stage in earlier if stage not in addressed}
    return {stage: [Override(**item) for item in items] for stage, items in saved.items()}


def _config(plan: Plan, step: Step, out: Path) -> Config:
    start = {"model": {"init_from": str(out / step.starts_from / "best.ckpt")}} if step.starts_from else {}
    if step.name == "continued":  # the control gets the adversarial stage's epochs
        epochs = plan.config("adversarial", out)["trainer"]["max_epochs"]
        start = merged(start, {"trainer": {"max_epochs": epochs}})
    roles = [step.name] if step.name != step.stage else []
    return plan.config(step.stage, out / step.name, roles, merged(step.fixed, start))


def _run_steps(plan: Plan, steps: Sequence[Step], out: Path, remembered: dict[str, list[Override]]) -> None:
    configs = {step.name: _config(plan, step, out) for step in steps}
    done = (is_done(out / name, {"config": config_hash(c), "inputs": plan.fingerprint}) for name, c in configs.items())
    if plan.overrides and not all(done):
        _check(list(configs.values()))
    for name, config in configs.items():

        def train(file: Path, name: str = name) -> None:
            console.print(f"Running {name}", style="bold")
            run_modules([["pipelines.training", str(file)]])

        own = [asdict(item) for item in remembered.get(name, [])]
        if not ensure_stage(config, plan.fingerprint, out, train, overrides=own):
            console.print(f"{name} is up to date.")


def _check(configs: list[Config]) -> None:
    """Refuse a wrong option before any stage has run, or any result has been moved aside."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{position}.yaml") for position in range(len(configs))]
        for file, config in zip(files, configs, strict=True):
            file.write_text(yaml.safe_dump(config))
        run_modules([["pipelines.training", "--check", *map(str, files)]])
