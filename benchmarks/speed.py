"""Pairs a second in pretraining, the adversarial G-step and greedy generation, at the `paper` preset's widths."""

import argparse
import logging
import platform
import time
import warnings
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

import torch
import yaml
from pytorch_lightning import Callback, Trainer
from torch.utils.data import DataLoader

from benchmarks.workload import random_batch, random_schema
from datamodules.batches import Batch
from datamodules.hardware import best_device, training_precision
from datamodules.storage import write_json
from lightning_modules.adversarial import Adversarial
from lightning_modules.pretrain import Pretrain

PAIRS, REGIONS, FEATURES, VOCABULARY, DECODING_STEPS = 120, 36, 2048, 8000, 15


class StepTimer(Callback):
    def __init__(self) -> None:
        self.seconds: list[float] = []

    def _now(self) -> float:
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        return time.perf_counter()

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self._start = self._now()

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.seconds.append(self._now() - self._start)

    on_validation_batch_start, on_validation_batch_end = on_train_batch_start, on_train_batch_end


def measure(questions_per_image: int, precision: Any, steps: int) -> dict[str, float]:
    """The median of `steps` steps after one of warm-up. Training steps include the optimizer."""
    torch.manual_seed(0)
    preset = yaml.safe_load((files("pipelines") / "configs" / "paper.yaml").read_bytes())
    schema = random_schema(VOCABULARY, FEATURES, vectors=300, max_words=DECODING_STEPS)
    image_of = [pair // questions_per_image for pair in range(PAIRS)]
    lengths = [14, *torch.randint(4, 10, (PAIRS - 1,)).tolist()]
    batch = random_batch(schema, [REGIONS] * (image_of[-1] + 1), image_of, lengths, [1] * PAIRS)
    loader: DataLoader[Batch] = DataLoader([batch] * (steps + 1), batch_size=None)  # type: ignore[arg-type]

    rates = {}
    for name in ("pretrain", "adversarial", "generate"):
        module: Pretrain | Adversarial = Pretrain(**preset["pretrain"]["model"])
        if name == "adversarial":
            generator = module.architecture["generator"]
            module = Adversarial(**preset["adversarial"]["model"] | {"discriminator_epochs": 0})
            module.architecture["generator"] = generator
        module.adopt(schema)
        timer = StepTimer()
        trainer = Trainer(
            devices=1,
            precision=precision,
            max_epochs=1,
            callbacks=[timer],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            inference_mode=False,
        )
        if name == "generate":
            module.on_validation_epoch_end = lambda: None  # type: ignore[method-assign]  # nothing to score against
            trainer.validate(module, loader, verbose=False)
        else:
            trainer.fit(module, loader)
        rates[name] = round(PAIRS / median(timer.seconds[1:]), 1)
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench"))
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pytorch_lightning")

    device = best_device()
    precision = training_precision(device.type)
    results: dict[str, Any] = {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else f"{platform.machine()} {device.type}",
        "threads": torch.get_num_threads(),
        "precision": precision,
        "pairs_per_second": measure(5, precision, options.steps),
        "one_question_an_image": measure(1, precision, options.steps),
    }
    if precision != "32-true":
        results["float32"] = measure(5, "32-true", options.steps)
    write_json(options.out / "bench.json", results)
    print((options.out / "bench.json").read_text())


if __name__ == "__main__":
    main()
