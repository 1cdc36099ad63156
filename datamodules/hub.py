"""Load pretrained models and data sets by name or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from datamodules.errors import VisqError


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise VisqError(
            f"The model '{name}' could not be loaded. Check its name or path, and the network if this is its first "
            f"use.\n  {str(error).splitlines()[0]}"
        ) from error


def from_hub(class_name: str, name: str) -> Any:
    """Call a transformers class's `from_pretrained`, quietly."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with _loading(name):
        return getattr(transformers, class_name).from_pretrained(name)


def hub_data_set(name: str) -> Path:
    """The local copy of `owner/name`, or of one folder in it: `owner/name/folder`."""
    from huggingface_hub import snapshot_download

    parts = name.strip("/").split("/")
    repository, folder = "/".join(parts[:2]), "/".join(parts[2:])
    try:
        copy = snapshot_download(repository, repo_type="dataset", allow_patterns=f"{folder}/*" if folder else None)
    except (OSError, ValueError) as error:
        raise VisqError(
            f"{name}: no such file or folder, and no Hugging Face data set of that name could be fetched.\n"
            f"  {str(error).splitlines()[0]}"
        ) from error
    return Path(copy, folder)


def load_timm(name: str) -> Any:
    """A pretrained timm network without its classifier."""
    import timm

    with _loading(name):
        return timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0)
