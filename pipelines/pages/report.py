"""`report.html`: a run's tables, and test images with their hints and questions. It needs no other file."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment

from datamodules.errors import VisqError
from datamodules.images import load_image
from datamodules.storage import read_jsonl, write_text
from pipelines.tables import current_stages, tables_of

_EXAMPLES = 12
_THUMBNAIL = (360, 360)


def _example(row: dict[str, Any]) -> dict[str, Any]:
    image, encoded = load_image(row["image"]), io.BytesIO()
    size = image.size
    image.thumbnail(_THUMBNAIL)
    image.save(encoded, "JPEG", quality=85)
    return row | {"size": size, "jpeg": base64.b64encode(encoded.getvalue()).decode()}


def _examples(predictions: Path) -> list[dict[str, Any]]:
    """Evenly spaced rows, so that they are not a flattering choice."""
    rows = read_jsonl(predictions)
    return [_example(row) for row in rows[:: max(1, len(rows) // _EXAMPLES)][:_EXAMPLES] if Path(row["image"]).exists()]


def write_report(out: Path) -> Path:
    if not (tables := tables_of(out)):
        raise VisqError(f"{out} holds no finished stage.")
    stage = next((name for name in ("adversarial", "pretrain") if name in current_stages(out)), "")
    examples = _examples(out / stage / "predictions.jsonl") if stage else []
    source = (files("pipelines") / "templates" / "report.html").read_text(encoding="utf-8")
    page = Environment(autoescape=True).from_string(source).render(name=out.name, tables=tables, examples=examples)
    write_text(out / "report.html", page)
    return out / "report.html"
