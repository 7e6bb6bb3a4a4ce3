from typing import Annotated

from typer import Argument, Option, Typer

from segmill.pipelines.cli.compose import Rank, Ray, WorldSize, whose
from segmill.pipelines.cli.importing import Overwrite
from segmill.pipelines.cli.terminal import say, showing_progress

app = Typer()


@app.command()
def describe(
    dataset: Annotated[str, Argument(help="A finished dataset.")],
    out: Annotated[str, Argument(help="The described copy's folder.")],
    server: Annotated[str, Option(metavar="URL", help="An OpenAI-compatible server, as in http://127.0.0.1:8000/v1.")],
    model: Annotated[str, Option(help="The model's name on that server.")],
    key_variable: Annotated[str, Option(help="The environment variable with the key, if any.")] = "SEGMILL_LLM_KEY",
    replace: Annotated[bool, Option("--replace", help="Leave out the rule-made expressions.")] = False,
    guidance: Annotated[str, Option(help="Text to add to the prompt, such as a style.")] = "",
    concurrency: Annotated[int, Option(help="Requests at a time.")] = 8,
    timeout: Annotated[float, Option(help="Seconds of silence from the server before a request fails.")] = 300,
    retries: Annotated[int, Option(help="Of a request that times out, is rate-limited or fails.")] = 5,
    attempts: Annotated[int, Option(help="At a sample, while its replies are unusable.")] = 3,
    temperature: Annotated[float | None, Option(help="For sampling.  [default: the server's]")] = None,
    max_tokens: Annotated[int | None, Option(help="In a reply, thinking included.  [default: the server's]")] = None,
    structured: Annotated[bool, Option(help="Ask the server to hold replies to their JSON schema.")] = True,
    max_undescribed: Annotated[float, Option(help="The share of a shard that may get no usable reply.")] = 0.05,
    overwrite: Overwrite = False,
    rank: Rank = None,
    world_size: WorldSize = None,
    ray: Ray = None,
) -> None:
    """Copy a dataset, adding referring expressions that a language model writes and the labels bear out.

    Running the same command again finishes what is missing.
    """
    from segmill.engine.llm.server import Server
    from segmill.pipelines import describe as job

    asked = Server(
        url=server,
        model=model,
        key_variable=key_variable,
        concurrency=concurrency,
        timeout=timeout,
        retries=retries,
        attempts=attempts,
        temperature=temperature,
        max_tokens=max_tokens,
        structured=structured,
    )
    with showing_progress() as progress:
        summary = job.describe(
            dataset,
            out,
            asked,
            replace=replace,
            guidance=guidance,
            max_undescribed=max_undescribed,
            overwrite=overwrite,
            rank=rank,
            world_size=world_size,
            ray=ray,
            progress=progress,
        )
    say(f"{out} has {summary.count:,} images and {summary.written:,} expressions by {model}{whose(summary.finished)}.")
    if summary.asked:
        say(f"Asked about {summary.asked:,} in {summary.seconds:.1f} s.")
    if summary.undescribed:
        say(f"Undescribed, for lack of a usable reply or a clear object: {summary.undescribed:,}.")
    if summary.dropped:
        say("Expressions dropped:")
    for reason, count in summary.dropped.items():
        say(f"{count:>8,}  {reason}")
