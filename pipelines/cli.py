"""The `visq` command. Each subcommand imports what it needs, so that help and finished runs answer at once."""

import argparse
import json
import sys

from datamodules.sources import absolute
from pipelines import runner
from pipelines.plan import PRESETS
from pipelines.processes import run_reporting_errors

_LIGHTNING_COMMANDS = ("fit", "validate", "test", "predict")
_DATA_HELP = "a folder, an annotation file, or daquar, cocoqa or vqa2 to download"
_IMAGES_HELP = "the images' folder, if they are not near the annotations"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("visq", description="Write questions about images, and train VQA models on them.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    overrides = "Other options override settings: --model.lr=1e-3 --pretrain.trainer.max_epochs=3 --study.seeds=[0,1]"
    run = commands.add_parser("run", help="run a target and the stages it lacks", epilog=overrides, allow_abbrev=False)
    run.add_argument("target", choices=runner.TARGETS)
    run.add_argument("--data", default="", help=f"{_DATA_HELP} (default: the built-in scenes)")
    run.add_argument("--out", default="", help="the run's folder (default: runs/ and the data's name)")
    run.add_argument("--preset", default="default", choices=PRESETS)
    run.add_argument("--images", default="", help=_IMAGES_HELP)
    run.add_argument("--unlabelled", default="", metavar="FOLDER", help="augment-vqa: images that have no labels")

    inspect = commands.add_parser("inspect", help="show what a data set holds, and its problems")
    inspect.add_argument("data", help=_DATA_HELP)
    inspect.add_argument("--images", default="", help=_IMAGES_HELP)
    inspect.add_argument("--json", action="store_true", help="print only JSON")

    answer = commands.add_parser("answer", help="answer a question with a run's VQA model")
    answer.add_argument("run", help="a run's folder, or a checkpoint")
    answer.add_argument("image")
    answer.add_argument("question")

    commands.add_parser("report", help="write a run's report.html").add_argument("run")
    for name in _LIGHTNING_COMMANDS:
        commands.add_parser(name, help=f"Lightning's own {name}, for one stage", add_help=False)
    return parser


def _dispatch(arguments: list[str]) -> None:
    parser = _parser()
    options, rest = parser.parse_known_args(arguments)
    if options.command in _LIGHTNING_COMMANDS:
        from pipelines.training import lightning_command

        lightning_command(arguments)
    elif options.command == "run":
        out = options.out or f"runs/{absolute(options.data).stem if options.data else 'scenes'}"
        runner.run(
            options.target, options.data, absolute(out), options.preset, rest, options.images, options.unlabelled
        )
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    elif options.command == "inspect":
        from pipelines.inspection import inspect, print_inspection

        found = inspect(options.data, options.images)
        print(json.dumps(found, indent=2)) if options.json else print_inspection(found)
    elif options.command == "answer":
        from pipelines.inference import answer_one

        answer, confidence = answer_one(absolute(options.run), absolute(options.image), options.question)
        print(f"{answer}\t{confidence:.1f}%")
    else:
        from pipelines.report import write_report

        print(write_report(absolute(options.run)))


def main() -> None:
    run_reporting_errors(lambda: _dispatch(sys.argv[1:]))


if __name__ == "__main__":
    main()
