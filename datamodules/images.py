"""Find the file that a row means, and open it as it is meant to be seen."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps

from datamodules.errors import VisqError, listing

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
MAX_PIXELS = 150_000_000
_COCO_NAME = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)")


def list_images(root: Path) -> list[str]:
    """Every image under `root`, in a stable order. Hidden files and folders are passed over."""
    found, visited = [], set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in visited else sorted(name for name in subfolders if name[0] != ".")
        if real not in visited:
            found += [f"{folder}{os.sep}{n}" for n in sorted(files) if n[0] != "." and n.lower().endswith(SUFFIXES)]
        visited.add(real)
    return found


def image_key(name: str) -> str:
    """What `image3`, `a/Image3.png` and `image3.jpg` have in common, as do a COCO id and its file."""
    stem = name.replace("\\", "/").rpartition("/")[2].lower()
    stem = stem.rpartition(".")[0] if stem.endswith(SUFFIXES) else stem
    return match[1] if (match := _COCO_NAME.fullmatch(stem)) else stem


class ImageIndex:
    """Image files, by the names that annotation files give them."""

    def __init__(self, paths: Sequence[str]) -> None:
        folders = {path.rpartition(os.sep)[0] or os.sep for path in paths}
        self._root = os.path.commonpath(folders) if folders else ""
        self._flat = len(folders) == 1
        self._by_key = defaultdict(list)
        for path in paths:
            self._by_key[image_key(path)].append(path)

    def find(self, name: str, split: str = "") -> str | None:
        candidates = self._by_key.get(image_key(name), [])
        parts = [part for part in name.replace("\\", "/").lower().split("/") if part not in ("", ".", "..")]
        named = {"/".join(["", *parts]) + suffix for suffix in ("", *SUFFIXES)}
        exact = [path for path in candidates if path.lower().endswith(tuple(named))]
        # A row that names a folder must not be given a namesake from another one.
        candidates = exact or (candidates if len(parts) == 1 or self._flat else [])
        if len(candidates) > 1 and split:
            candidates = [path for path in candidates if split in path[len(self._root) :].lower()] or candidates
        if len(candidates) > 1:
            raise VisqError(
                f"'{name}' could be any of these images. Give its full name, or a narrower --images folder:"
                + listing(candidates)
            )
        return candidates[0] if candidates else None


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise VisqError(f"{path}: {image.width}x{image.height} is over the limit of {MAX_PIXELS:,} pixels.")
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise VisqError(f"{path}: not a readable image ({error}).") from error


def unreadable(paths: list[str]) -> list[str]:
    """A message for each file whose header is not that of a usable image."""
    problems = []
    for path in paths:
        try:
            with _opened(path):
                pass
        except VisqError as error:
            problems.append(str(error))
    return problems


def load_image(path: str) -> Image.Image:
    """Upright 8-bit RGB, with transparency on white."""
    with _opened(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip all above 255 to white
            image = image.convert("F")
            low, high = image.getextrema()
            assert isinstance(low, float) and isinstance(high, float)
            scale = 255 / ((high - low) or 1)
            image = image.point(lambda value: value * scale - low * scale)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
