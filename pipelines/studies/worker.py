"""Run one unit of a study, or with `--prepare`, check several and extract their images' regions."""

import sys
from argparse import ArgumentError
from importlib import import_module
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser

from datamodules.errors import VisqError
from datamodules.feature_cache import FeatureCache
from datamodules.hardware import best_device
from datamodules.storage import read_json, write_json
from pipelines import training
from pipelines.processes import run_reporting_errors
from pipelines.studies.definitions import STUDIES
from pipelines.studies.unit import Unit


def _study_of(unit: Unit) -> tuple[Any, Any]:
    """The study's module, and its options."""
    module, parser = import_module(STUDIES[unit.study].module), ArgumentParser(exit_on_error=False)
    parser.add_argument("study", type=module.Options)
    try:
        return module, parser.instantiate(parser.parse_object({"study": unit.options})).study
    except ArgumentError as error:
        raise VisqError(f"{unit.study} cannot take these options: {training.cause(error)}") from error


def prepare(units: list[Unit]) -> None:
    """Whatever can be refused is refused before the first fit."""
    data_modules = [training.build(config).datamodule for config in units[0].configs.values()]
    extra_images = []
    for unit in units:
        module, options = _study_of(unit)
        extra_images += module.check(unit, options)
    for data in data_modules:
        if not data.blind:
            images = [record.image for record in units[0].data.corpus.records]
            FeatureCache(data.regions, images + extra_images).fill(best_device())


def work(unit: Unit) -> None:
    module, options = _study_of(unit)
    write_json(Path(unit.folder, "runs.json"), list(module.run(unit, options)))


def main(arguments: list[str]) -> None:
    preparing = arguments[0] == "--prepare"
    units = [Unit(**read_json(Path(file))) for file in arguments[preparing:]]
    prepare(units) if preparing else work(units[0])


if __name__ == "__main__":
    run_reporting_errors(lambda: main(sys.argv[1:]))
