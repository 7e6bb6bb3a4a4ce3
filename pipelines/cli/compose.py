import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from segmill.engine.errors import SegmillError
from segmill.engine.plugins import choices
from segmill.engine.wording import counted
from segmill.pipelines.cli.importing import Overwrite, Workers
from segmill.pipelines.cli.terminal import say, showing_progress

if TYPE_CHECKING:
    from segmill.pipelines.compose import ComposeSummary

app = Typer()
RELIGHTERS = "|".join(choices("segmill.engine.effects.relighters"))
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to paste, and to run any model.")]
Distractors = Annotated[str | None, Option(metavar="BANK", help="Other things to paste, with no label.")]
Rank = Annotated[int | None, Option(help="This process's share of the work.  [default: Slurm's or torchrun's]")]
WorldSize = Annotated[int | None, Option(help="How many shares there are.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS|auto", help="Run on this Ray cluster.")]


@app.command()
def compose(
    places: Annotated[
        list[str],
        Argument(metavar="BANK... OUT", help="Folders or URLs: the banks, if the recipe has none, then the dataset."),
    ],
    count: Annotated[int | None, Option(help="Images to make.")] = None,
    size: Annotated[str | None, Option(help="1024, 1280x720, or host: each host's.  [default: 1024]")] = None,
    seed: Annotated[int | None, Option(help="Another seed gives other scenes.  [default: 0]")] = None,
    objects: Annotated[str | None, Option(help="Objects to paste in a scene.  [default: 5-20]")] = None,
    backgrounds: Annotated[Path | None, Option(help="A folder of photos.  [default: generated]")] = None,
    hosts: Annotated[Path | None, Option(help="A labelled dataset to paste onto, keeping its labels.")] = None,
    like: Annotated[
        Path | None, Option(metavar="DATASET", help="Take the size, the objects and their layout from its labels.")
    ] = None,
    distractors: Distractors = None,
    shard_size: Annotated[int | None, Option(help="Images in a shard.  [default: 1000]")] = None,
    relight: Annotated[str | None, Option(metavar=RELIGHTERS, help="[default: none]")] = None,
    recipe: Annotated[str | None, Option(help="A TOML file, or a ready recipe such as sos-fc.")] = None,
    set_: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any recipe setting.")] = None,
    repair: Annotated[bool, Option("--repair", help="Checksum the shards there, and remake the damaged.")] = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    rank: Rank = None,
    world_size: WorldSize = None,
    ray: Ray = None,
    device: Device = "auto",
    decoder: Annotated[str, Option(metavar="auto|triton|dali|turbo", help="The JPEG decoder.")] = "auto",
    encoder: Annotated[
        str, Option(metavar="auto|triton|nvjpeg|turbo", help="The JPEG encoder. On a GPU, auto tries them in turn.")
    ] = "auto",
    cache_mb: Annotated[int | None, Option(help="Decoded pixels to keep, for each process or GPU.")] = None,
) -> None:
    """Paste a bank's segments into scenes, and write shards.

    Running the same command again finishes what is missing.
    """
    from segmill.pipelines import compose as job

    *bank, out = places
    with showing_progress() as progress:
        summary = job.compose(
            bank,
            out,
            count,
            recipe,
            size=size,
            seed=seed,
            objects=objects,
            backgrounds=backgrounds,
            hosts=hosts,
            like=like,
            distractors=distractors,
            shard_size=shard_size,
            relight=relight,
            settings=dict(map(setting, set_ or [])),
            repair=repair,
            overwrite=overwrite,
            workers=workers,
            rank=rank,
            world_size=world_size,
            ray=ray,
            device=device,
            decoder=decoder,
            encoder=encoder,
            cache_mb=cache_mb,
            progress=progress,
        )
    report(summary, out)


def setting(text: str) -> tuple[str, Any]:
    """The value is read as TOML if it is that, and is otherwise text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise SegmillError(f"--set takes NAME=VALUE, such as layout.rotate=0.3, not {text!r}.")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value


def whose(finished: bool) -> str:
    return "" if finished else " from this rank. The manifest appears when the other ranks are done"


def report(summary: "ComposeSummary", out: str | Path) -> None:
    from segmill.engine.compositor.labels import SIZE_BINS
    from segmill.engine.layout.choice.catalogue import listing

    tally = summary.tally
    shards = counted(summary.shards, "shard")
    say(f"{out} has {summary.count:,} images in {shards} ({summary.bytes / 1e6:,.0f} MB){whose(summary.finished)}.")
    pasted = max(1, sum(tally.get(name, 0) for name in SIZE_BINS))
    shares = ", ".join(f"{tally.get(name, 0) / pasted:.0%} {name}" for name in SIZE_BINS)
    say(f"{tally.get('objects', 0):,} objects ({shares}) and {tally.get('expressions', 0):,} expressions.")
    if summary.few_expressions:
        say(summary.few_expressions)
    if summary.made:
        say(f"Made {summary.made:,} in {summary.seconds:.1f} s: {summary.made / summary.seconds:,.1f} images a second.")
    if summary.rarer:
        rarer = listing([f"{name} ({rate:.0%})" for name, rate in summary.rarer.items()])
        say(f"Rarer than their share, for lack of large segments: {rarer}.")
    report_skipped(summary.skipped)


def report_skipped(skipped: dict[str, str]) -> None:
    from segmill.engine.layout.choice.catalogue import listing

    by_reason = dict[str, list[str]]()
    for name, reason in sorted(skipped.items()):
        by_reason.setdefault(reason, []).append(name)
    if skipped:
        named = listing([f"{listing(names, 5)} ({reason})" for reason, names in by_reason.items()])
        say(f"Backgrounds skipped, {len(skipped):,} in all: {named}.")
