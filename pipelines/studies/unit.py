"""One seed and setting of a study. Its fits share a process, and each is skipped once it is done."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datamodules.console import console
from datamodules.pairs import PairsDataModule
from datamodules.storage import read_json
from pipelines import training
from pipelines.overrides import merged
from pipelines.plan import Config
from pipelines.stage_folder import ensure_stage
from pipelines.studies.definitions import Run


@dataclass
class Unit:
    study: str
    seed: int
    setting: dict[str, float]
    options: dict[str, Any]
    configs: dict[str, Config]  # `pretrain`, `adversarial`, and `NETWORK/ARM`; each is also its folder's name
    folder: str
    out: str
    inputs: str

    @cached_property
    def data(self) -> PairsDataModule:
        return training.build(self.configs["pretrain"]).datamodule

    @property
    def networks(self) -> list[str]:
        return list(dict.fromkeys(name.partition("/")[0] for name in self.configs if "/" in name))

    def fit(self, name: str, changes: Config, test: bool = True) -> Path:
        """Returns the best checkpoint."""
        folder = Path(self.folder, name)
        # Units run side by side, so each has one device, and no live progress.
        trainer = {"default_root_dir": str(folder), "enable_progress_bar": False, "devices": 1, "strategy": "auto"}
        config = merged(self.configs[name], changes, {"trainer": trainer | {"num_nodes": 1}})

        def train(_file: Path) -> None:
            console.print(f"  {Path(self.folder).name}: {name}")
            training.train(config, test)

        ensure_stage(config, self.inputs, Path(self.out), train)
        return folder / "best.ckpt"

    def fit_generator(self, changes: Config, test: bool = False) -> Path:
        pretrained = self.fit("pretrain", changes, test)
        start = {"model": {"init_args": {"init_from": str(pretrained)}}}
        return self.fit("adversarial", merged(changes, start), test)

    def run(self, arm: str, model: str, checkpoint: Path, **more: Any) -> Run:
        return {
            "arm": arm,
            "model": model,
            "seed": self.seed,
            "fraction": 1.0,
            **self.setting,
            "validation_score": read_json(checkpoint.with_name("metrics.json"))["validation"]["score"],
            "predictions": checkpoint.with_name("predictions.jsonl").relative_to(Path(self.folder).parent).as_posix(),
            **more,
        }
