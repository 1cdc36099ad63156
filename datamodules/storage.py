"""Where the cache is, how files are written safely, and how contents are identified."""

import hashlib
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def cache_root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "visq"
    return Path(os.environ.get("VISQ_CACHE") or default).expanduser().absolute()


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `target` only if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(source: Path) -> Any:
    return json.loads(source.read_bytes())


def write_jsonl(target: Path, rows: Iterable[Any]) -> None:
    with atomic_path(target) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read_jsonl(source: Path) -> list[Any]:
    with source.open("rb") as file:
        return [json.loads(line) for line in file]


def digest(value: Any) -> str:
    """A short, stable name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digests(paths: Iterable[str]) -> dict[str, str]:
    """Hash each file's bytes. A file is read again only when its size or times have changed."""
    folders = defaultdict(list)
    for path in dict.fromkeys(paths):
        folders[path.rpartition(os.sep)[0]].append(path)
    digests = {}
    for folder, files in folders.items():
        memo_file = cache_root() / "digests" / f"{digest(folder)}.json"
        try:
            memo = read_json(memo_file)
        except (FileNotFoundError, ValueError):
            memo = {}
        changed = False
        for path in files:
            status = Path(path).stat()
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            if path not in memo or memo[path][0] != stamp:
                memo[path], changed = [stamp, sha256(Path(path))[:32]], True
            digests[path] = memo[path][1]
        if changed:
            write_text(memo_file, json.dumps(memo))
    return digests


def identify_all(settings: Any) -> Any:
    """Replace each path among nested settings by a digest of what it holds."""
    if isinstance(settings, dict):
        return {name: identify_all(value) for name, value in settings.items()}
    if isinstance(settings, list):
        return [identify_all(value) for value in settings]
    path = Path(settings if isinstance(settings, str) else "")
    if not ((path.is_absolute() or path.suffix) and path.exists()):
        return settings
    files = [str(file) for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    return digest(sorted(content_digests(files).values()))
