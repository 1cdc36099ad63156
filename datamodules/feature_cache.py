"""The feature cache: one memory-mapped file per image content and region settings.

Each file appears atomically, so filling can stop at any moment, and several processes can fill at once.
"""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from datamodules.console import progress_bar
from datamodules.errors import VisqError, listing
from datamodules.images import load_image, unreadable
from datamodules.regions.types import Regions
from datamodules.settings import RegionSettings
from datamodules.storage import atomic_path, cache_root, content_digests, digest, identify_all

_EXTRACTION_VERSION = 1  # raise it when the same settings would give other regions


class FeatureCache:
    """The regions of the given images."""

    def __init__(self, settings: RegionSettings, paths: Sequence[str]) -> None:
        self.settings = settings
        folder = cache_root() / "regions" / digest([_EXTRACTION_VERSION, identify_all(asdict(settings))])
        by_name = settings.reads_boxes
        self._files = {}
        for path, content in content_digests(paths).items():
            key = digest([content, Path(path).parts[-2:]]) if by_name else content
            self._files[path] = f"{folder}/{key[:2]}/{key}.safetensors"

    def __getitem__(self, path: str) -> Regions:
        with safe_open(self._files[path], "pt") as file:
            about = json.loads(file.metadata()["about"])
            boxes, scores, features = (file.get_tensor(name) for name in ("boxes", "scores", "features"))
        return Regions(boxes, scores, about["labels"], features, tuple(about["size"]))

    def _is_whole(self, path: str) -> bool:
        try:
            with safe_open(self._files[path], "pt"):
                return True
        except (FileNotFoundError, SafetensorError):
            return False

    def _store(self, path: str, regions: Regions) -> None:
        tensors = {"boxes": regions.boxes, "scores": regions.scores, "features": regions.features.half()}
        about = json.dumps({"labels": regions.labels, "size": regions.size})
        with atomic_path(Path(self._files[path])) as draft:
            draft.write_bytes(save({name: value.contiguous() for name, value in tensors.items()}, {"about": about}))

    def fill(self, device: torch.device, rank: int = 0, world_size: int = 1) -> None:
        """Extract what this rank's share of the images lacks."""
        distinct = list({file: path for path, file in self._files.items()}.values())
        missing = [path for path in distinct[rank::world_size] if not self._is_whole(path)]
        if not missing:
            return
        if problems := unreadable(missing):
            raise VisqError(f"{len(problems)} images cannot be used:{listing(problems)}")
        from datamodules.regions.extractor import RegionExtractor

        with torch.random.fork_rng(devices=[]):  # building models draws numbers; a run must not depend on the cache
            extract = RegionExtractor(self.settings, device, list(self._files))
        with progress_bar(visible=rank == 0) as progress:
            task = progress.add_task("Extracting regions", total=len(missing))
            for paths, images in _decoded(missing, batch_size=4 if device.type == "cpu" else 16):
                for path, regions in zip(paths, extract(images, paths), strict=True):
                    self._store(path, regions)
                progress.advance(task, len(paths))


def _decoded(paths: list[str], batch_size: int) -> Iterator[tuple[list[str], list[Image.Image]]]:
    """Batches of images, the next being decoded while this one is in use."""
    with ThreadPoolExecutor(max_workers=4) as pool:
        pending = deque(pool.submit(load_image, path) for path in paths[:batch_size])
        for start in range(0, len(paths), batch_size):
            end = start + batch_size
            pending.extend(pool.submit(load_image, path) for path in paths[end : end + batch_size])
            yield paths[start:end], [pending.popleft().result() for _ in paths[start:end]]
