"""What `DATA` means: a path, the name of a public set, or nothing for the built-in scenes."""

import os
from pathlib import Path

from datamodules.downloads import PUBLIC_SETS, public_set
from datamodules.scenes import built_in_scenes


def absolute(path: str) -> Path:
    """Links are kept as they are, since a linked file's images lie beside the link."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def resolve(data: str, images: str = "") -> tuple[Path, Path | None]:
    """The annotations' path, and the images' folder where it is known."""
    folder = absolute(images) if images else None
    if not data:
        return built_in_scenes(), folder
    if data in PUBLIC_SETS and not Path(data).exists():
        annotations, downloaded = public_set(data)
        return annotations, folder or downloaded
    return absolute(data), folder
