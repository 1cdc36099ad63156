"""VQA v2: a file of questions, and one of annotations with ten answers each."""

from pathlib import Path
from typing import Any

from datamodules.errors import VisqError
from datamodules.readers.files import load_json, peek, rows_of, split_of
from datamodules.records import Record


def recognises(file: Path) -> bool:
    text = peek(file, (".json",))
    return '"questions"' in text and '"question_id"' in text


def _annotations_beside(file: Path) -> Path:
    official = file.with_name(file.name.replace("OpenEnded_", "").replace("questions", "annotations"))
    if official == file or not official.exists():
        raise VisqError(f"{file}: its answers should be beside it, in a file named like v2_mscoco_*_annotations.json.")
    return official


def read(file: Path) -> list[Record]:
    def parse_answers(row: dict[str, Any], _origin: str) -> tuple[int, dict[str, Any]]:
        return row["question_id"], {
            "items": (str(row["multiple_choice_answer"]),),
            "votes": tuple(str(vote["answer"]) for vote in row["answers"]),
            "answer_type": row.get("answer_type", ""),
            "question_type": row.get("question_type", ""),
        }

    def parse_question(row: dict[str, Any], origin: str) -> Record:
        if row["question_id"] not in answers:
            raise VisqError(f"{origin}: question {row['question_id']} is not in {annotations.name}.")
        labels = answers[row["question_id"]]
        return Record(str(row["question_id"]), str(row["image_id"]), origin, split, row["question"].strip(), **labels)

    annotations, split = _annotations_beside(file), split_of(file)
    answers = dict(rows_of(annotations, load_json(annotations), "annotations", parse_answers))
    return list(rows_of(file, load_json(file), "questions", parse_question))
