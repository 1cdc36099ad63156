"""`visq answer`: one question, or a file of them."""

import json
import sys
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import VisqError
from datamodules.spreadsheets import SUFFIXES, write_sheet
from datamodules.storage import write_jsonl
from pipelines.api import Answer, Run


def _fields(answer: Answer) -> dict[str, Any]:
    others = [{"answer": text, "confidence": confidence} for text, confidence in answer.alternatives]
    return {"prediction": answer.answer, "confidence": answer.confidence, "alternatives": others}


def _listed(answer: Answer) -> str:
    return ", ".join(f"{text} {confidence:.1f}%" for text, confidence in answer.alternatives)


def print_answer(answer: Answer, as_json: bool) -> None:
    if as_json:
        print(json.dumps(_fields(answer), ensure_ascii=False))
        return
    print(f"{'(abstained)' if answer.answer is None else answer.answer}\t{answer.confidence:.1f}%")
    if answer.alternatives:
        print(f"Otherwise: {_listed(answer)}", file=sys.stderr)  # scripts read the one line of standard output


def answer_file(run: Run, corpus: Corpus, out: Path | None, alternatives: int, min_confidence: float) -> None:
    """One row for each of the file's, in its order. Without `out`, JSON Lines go to standard output."""
    if blank := next((row for row in corpus.records if not row.question), None):
        raise VisqError(f"{blank.origin}: there is no question.")
    answers = run.answer_all([(row.image, row.question) for row in corpus.records], alternatives, min_confidence)
    pairs = list(zip(corpus.records, answers, strict=True))
    if out and out.suffix.lower() in SUFFIXES:
        cells = ([r.id, r.image, r.question, a.answer or "", f"{a.confidence:.1f}", _listed(a)] for r, a in pairs)
        write_sheet(out, ["id", "image", "question", "prediction", "confidence", "alternatives"], cells)
        return
    rows = (
        {"id": r.id, "image": r.image, "question": r.question} | _fields(a) | {"answer": r.answer or None}
        for r, a in pairs
    )
    if out:
        write_jsonl(out, rows)
    else:
        sys.stdout.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
