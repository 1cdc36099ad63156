"""The `visq` command's options."""

import argparse

from pipelines.plan import PRESETS
from pipelines.targets import TARGETS

LIGHTNING_COMMANDS = ("fit", "validate", "test", "predict")
COLUMN_ROLES = ("image", "question", "answer", "caption")
_DATA = "a folder, an annotation file, a Hugging Face data set, or daquar, cocoqa, vqa2 or coco-captions to download"
_RUN = "a run's folder, or a checkpoint"


def _skipping(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-bad-rows", action="store_true", help="leave out missing and unreadable images")


def _overwriting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace the --out file if it exists")


def _reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--images", default="", help="the images' folder, if they are not near the annotations")
    for role in COLUMN_ROLES:
        parser.add_argument(f"--{role}-column", default="", metavar="NAME", help=f"the column that holds the {role}")
    more = "more pairs for training, such as a filled-in sheet or a review; may be repeated"
    parser.add_argument("--extra", action="append", default=[], metavar="FILE", help=more)
    _skipping(parser)


def _run(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Other options override settings: --model.lr=1e-3 --pretrain.trainer.max_epochs=3 --study.seeds=[0,1]"
    )
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--data", default="", help=f"{_DATA} (default: the built-in scenes)")
    parser.add_argument("--out", default="", help="the run's folder (default: runs/ and the data's name)")
    parser.add_argument("--preset", default="default", choices=PRESETS)
    parser.add_argument(
        "--captions", default="", metavar="DATA", help="oracle-vqa, augment-vqa: train a captioner on this"
    )
    parser.add_argument("--unlabelled", default="", metavar="FOLDER", help="augment-vqa: images that have no labels")
    _reading(parser)


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help=_DATA)
    parser.add_argument("--json", action="store_true", help="print only JSON")
    _reading(parser)


def _generate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", help=_RUN)
    parser.add_argument("images", nargs="+", help="images, or folders of them")
    parser.add_argument("--out", default="pairs.jsonl", help="the JSON Lines file to write, or to carry on with")
    parser.add_argument(
        "--per-image", type=int, default=5, metavar="N", help="the most pairs for an image (default: 5)"
    )
    parser.add_argument("--answer", default="", metavar="TEXT", help="write questions that have this answer")
    parser.add_argument("--box", nargs="+", metavar="X1,Y1,X2,Y2", help="ask about this part of the image, in pixels")
    parser.add_argument("--oracle", default="", help="a captioner's checkpoint, or a teacher, to propose answers too")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trainer.devices", dest="devices", type=int, default=1, metavar="N")
    parser.add_argument("--trainer.num_nodes", dest="num_nodes", type=int, default=1, metavar="N")
    parser.add_argument(
        "--trainer.accelerator", dest="accelerator", default="auto", choices=["auto", "cpu", "gpu", "cuda", "mps"]
    )
    _skipping(parser)
    _overwriting(parser)


def _answer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", help=_RUN)
    parser.add_argument("source", metavar="IMAGE|FILE", help="an image, or a table of images and questions")
    parser.add_argument("question", nargs="?")
    parser.add_argument("--alternatives", type=int, default=3, metavar="N", help="further answers to give (default: 3)")
    parser.add_argument("--min-confidence", type=float, default=0, metavar="PERCENT", help="abstain below this")
    parser.add_argument("--json", action="store_true", help="print one question's result as JSON")
    parser.add_argument(
        "--out", default="", help="for a table: a .jsonl, .csv or .xlsx file (default: standard output)"
    )
    _reading(parser)
    _overwriting(parser)


def _select(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", help="a run's folder")
    parser.add_argument("--budget", type=int, required=True, metavar="N", help="how many images")
    parser.add_argument(
        "--images", "--unlabelled", default="", help="a folder to choose from (default: the data's unlabelled rows)"
    )
    parser.add_argument("--out", default="", help="a .csv or .xlsx file (default: RUN/to-label.csv)")
    _skipping(parser)
    _overwriting(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="generated pairs, a review, or any data that visq reads")
    parser.add_argument("--format", required=True, choices=["vqa2", "llava", "hf", "csv", "xlsx"])
    parser.add_argument("--out", required=True, help="a new folder; for csv and xlsx, a file")
    _reading(parser)
    _overwriting(parser)


def _review(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", help="the JSON Lines file of `visq generate`, or a saved review")
    parser.add_argument("--out", default="", help="the page (default: beside the pairs)")
    parser.add_argument("--start", type=int, default=1, metavar="ROW", help="the page's first pair")
    parser.add_argument("--count", type=int, default=2000, metavar="N", help="the most pairs on it (default: 2000)")


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser("visq", description="Write questions about images, and train VQA models on them.")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, add_options in (
        ("run", "run a target and the stages it lacks", _run),
        ("inspect", "show what a data set holds, and its problems", _inspect),
        ("generate", "write question-answer pairs for new images", _generate),
        ("review", "write a page on which to accept, edit or reject pairs", _review),
        ("export", "write pairs in another format", _export),
        ("answer", "answer a question, or a file of them", _answer),
        ("select", "write a sheet of the images to label next", _select),
        ("report", "write a run's report.html", lambda command: command.add_argument("run")),
    ):
        add_options(commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False))
    for name in LIGHTNING_COMMANDS:
        commands.add_parser(name, help=f"Lightning's own {name}, for one stage", add_help=False)
    return main
