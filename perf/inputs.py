"""The inputs and flags that the composing benchmarks share."""

from pathlib import Path

from segmill.engine.sources.drawn import drawn_source
from segmill.pipelines.importing import import_bank
from segmill.pipelines.importing.filling import fill_bank


def add_inputs(parser):
    parser.add_argument("--cutouts", type=Path, help="what to import; by default, the demo's objects")
    parser.add_argument("--backgrounds", type=Path, help="by default, generated ones")
    parser.add_argument("--size", default="1024")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--save", action="store_true", help="write the figures to perf/results")


def prepare_inputs(args, scratch):
    """The bank, and the recipe settings."""
    if args.cutouts:
        import_bank(args.cutouts, scratch / "bank")
    else:
        fill_bank(drawn_source(), "demo", scratch / "bank", 100, 1)
    return scratch / "bank", {"size": args.size, "backgrounds.folder": args.backgrounds}


def input_names(args):
    """For a result file, which is to name no path of the machine."""
    paths = {"cutouts": args.cutouts, "backgrounds": args.backgrounds}
    return {name: path and "/".join(path.parts[-2:]) for name, path in paths.items()}
