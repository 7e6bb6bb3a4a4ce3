import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from segmill.pipelines.cli.terminal import say, showing_progress

app = Typer()
evaluate = Typer(help="Score predictions against a dataset, or count expressions' attributes.", no_args_is_help=True)
app.add_typer(evaluate, name="evaluate")

Dataset = Annotated[str, Argument(help="A finished dataset.")]
Predictions = Annotated[Path, Argument(help="A .json array or a .jsonl file, with a record for each expression.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, with shares from 0 to 1.")]


def _show(rows: Mapping[str, Any], headings: tuple[str, ...], as_json: bool) -> None:
    if as_json:
        say(json.dumps({name: scores._asdict() for name, scores in rows.items()}))
        return
    say(" " * 16 + "".join(f"{heading:>13}" for heading in ("expressions", "missing", *headings)))
    for name, (count, missing, *shares) in rows.items():
        cells = f"{count:,}", f"{missing:,}", *("-" if share is None else f"{100 * share:.2f}" for share in shares)
        say(f"{name:<16}" + "".join(f"{cell:>13}" for cell in cells))


@evaluate.command()
def masks(dataset: Dataset, predictions: Predictions, as_json: AsJson = False) -> None:
    """gIoU and cIoU of predicted masks, overall and by type of expression."""
    from segmill.pipelines.evaluate import evaluate_masks

    with showing_progress() as progress:
        rows = evaluate_masks(dataset, predictions, progress=progress)
    _show(rows, ("gIoU", "cIoU", "N-acc", "T-acc"), as_json)


@evaluate.command()
def gap(dataset: Dataset, predictions: Predictions, as_json: AsJson = False) -> None:
    """SOS's average gap and positive gap ratio of predicted boxes."""
    from segmill.pipelines.evaluate import evaluate_gap

    with showing_progress() as progress:
        rows = evaluate_gap(dataset, predictions, progress=progress)
    _show(rows, ("average gap", "positive"), as_json)


@evaluate.command()
def attributes(
    source: Annotated[str, Argument(help="A dataset, a refs file, or a .txt file with an expression a line.")],
    server: Annotated[str, Option(metavar="URL", help="The address of an OpenAI-compatible server, with its /v1.")],
    model: Annotated[str, Option(help="The model that sorts the words.")],
    key_variable: Annotated[str, Option(help="The environment variable with the key, if any.")] = "SEGMILL_LLM_KEY",
    concurrency: Annotated[int, Option(help="Requests at a time.")] = 8,
    temperature: Annotated[float, Option(help="For sampling.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Count SynRES's eight kinds of attribute in a set of expressions, with a language model."""
    from segmill.engine.llm.server import Server
    from segmill.pipelines.evaluate import count_attributes, read_expressions

    asked = Server(url=server, model=model, key_variable=key_variable, concurrency=concurrency, temperature=temperature)
    with showing_progress() as progress:
        counts = count_attributes(read_expressions(source), asked, progress=progress)
    if as_json:
        say(json.dumps(counts._asdict()))
        return
    say(f"{counts.expressions:,} expressions have {counts.mean:.2f} attributes on average.")
    for kind, total in counts.kinds.items():
        say(f"{total:>10,}{total / counts.expressions:>7.2f}  {kind.replace('_', ' ')}")
    if counts.unanswered:
        say(f"Left out, for lack of a usable reply: {counts.unanswered:,}. Run the same command to ask again.")
