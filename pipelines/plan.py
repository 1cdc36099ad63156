"""From a preset, the data and the overrides to each stage's config."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from datamodules.corpus import Corpus
from pipelines.overrides import Override, merged, nested

PRESETS = ("default", "paper", "smoke")
_CLASSES = {
    "pretrain": "lightning_modules.pretrain.Pretrain",
    "adversarial": "lightning_modules.adversarial.Adversarial",
    "vqa": "lightning_modules.vqa.Vqa",
}
Config = dict[str, Any]


def _load(name: str) -> Config:
    return yaml.safe_load((files("pipelines") / "configs" / f"{name}.yaml").read_bytes())


@dataclass
class Plan:
    preset: str
    path: Path
    images: Path | None
    corpus: Corpus
    built_in: bool
    overrides: list[Override]

    @cached_property
    def _presets(self) -> list[Config]:
        layers = [_load("base"), _load(self.preset)]
        if self.built_in:
            layers += [_load("scenes"), nested("all.data.regions.detector", str(self.path / "boxes.json"))]
            layers += [_load("demo")] if self.preset == "default" else []
        return layers

    @cached_property
    def fingerprint(self) -> str:
        return self.corpus.fingerprint()

    def _asked(self, *names: str) -> list[Config]:
        return [nested(item.key, item.value) for name in ("", *names) for item in self.overrides if item.stage == name]

    def study_options(self, name: str) -> Config:
        asked = [nested(item.key, item.value) for item in self.overrides if item.stage == "study"]
        return merged(*(layer.get("studies", {}).get(name, {}) for layer in self._presets), *asked)

    def config(self, stage: str, folder: Path, roles: Sequence[str] = (), fixed: Config | None = None) -> Config:
        """A stage's config. `roles` name sections of the preset for this use of it; `fixed` outranks the user."""
        asked = merged(*self._asked(stage, *roles), fixed or {})
        share = asked.get("data", {}).get("split", {}).get("fraction", 1)
        pairs = sum(row.split in ("train", "") for row in self.corpus.records) * (
            share if isinstance(share, float) else 1
        )
        network = str(asked.get("model", {}).get("network", "default"))
        sections = []
        for layer in self._presets:
            sized = [size for size in layer.get("sizes", []) if size["pairs"][0] <= pairs < size["pairs"][1]]
            sections += [part.get(name, {}) for part in (layer, *sized) for name in ("all", stage)]
            sections += [part.get("roles", {}).get(role, {}) for part in (layer, *sized) for role in roles]
        if stage == "vqa":
            sections += [layer.get("networks", {}).get(network, {}) for layer in self._presets]
        place = {
            "data": {"path": str(self.path), "images": str(self.images or "")},
            "trainer": {"default_root_dir": str(folder)},
        }
        config = merged(*sections, asked, place)
        return config | {"model": {"class_path": _CLASSES[stage], "init_args": config.get("model", {})}}
