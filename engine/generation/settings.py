"""Everything that decides what `generate` makes. docs/generate.md explains each setting."""

from typing import Annotated

from msgspec import Meta

from segmill.engine.generation.rejection import RejectionSettings
from segmill.engine.llm.server import Server
from segmill.engine.models.dis.settings import DisSettings
from segmill.engine.models.flux.settings import FluxSettings
from segmill.engine.models.runtime.settings import Precision, Runtime
from segmill.engine.models.source import ModelSource
from segmill.engine.settings import Settings
from segmill.engine.sources.cutting.boxes import SAM

DESCRIPTIONS = 10
# The description comes last, since the text encoders cut a long prompt short.
PROMPT = "One whole {name}, seen {view}, centred and isolated on a plain white background with no shadow. {description}"
# FLUX.1-dev is reported to blur the whole picture at the words "white background", and at "isolated on" too.
DEV_PROMPT = (
    "A sharp studio photograph of one whole {name}, seen {view}, centred in front of seamless light grey paper, "
    "with no shadow. {description}"
)
VIEWPOINTS = (
    "from the front",
    "from the left side",
    "from the right side",
    "in three-quarter view from the left",
    "in three-quarter view from the right",
    "from slightly above",
    "from a high angle",
    "from a low angle",
    "in three-quarter view from behind",
)


class CheckSettings(Settings, frozen=True):
    """Whether a picture shows its category."""

    enabled: bool = True
    model: str = "google/siglip-base-patch16-224"  # or a folder
    min_logit: Annotated[float, Meta(ge=-1000, le=1000)] = -10.0


class GenerateSettings(Settings, frozen=True):
    descriptions: Annotated[int, Meta(ge=1, le=10_000)] | None = None  # of a category; unset is 10, or a file's all
    views: Annotated[int, Meta(ge=1)] = 3  # of a description, each a prompt
    seeds: Annotated[int, Meta(ge=1, le=32)] = 1  # for a prompt
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    prompt_file: str | None = None
    llm: Server | None = None
    prompt: str | None = None  # unset is the one that suits the model
    viewpoints: tuple[str, ...] = VIEWPOINTS
    flux: FluxSettings = FluxSettings()
    dis: DisSettings = DisSettings()
    sam: str = SAM  # cuts out, unless IS-Net's checkpoint is given
    check: CheckSettings = CheckSettings()
    clip: str | None = None  # a name on the hub, or a folder
    rejection: RejectionSettings = RejectionSettings()
    batch: Annotated[int, Meta(ge=1, le=64)] = 2
    runtime: Runtime = "auto"
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        if self.llm and self.prompt_file:
            raise ValueError("descriptions come from `llm` or from `prompt_file`, not both")
        if self.views > len(set(self.viewpoints)):
            raise ValueError(f"`views` is more than the {len(set(self.viewpoints))} `viewpoints`; raise `seeds`")
        prompt = self.prompt_for(guided=False)
        try:
            prompt.format(name="", view="", description="")
        except (LookupError, ValueError, AttributeError, TypeError):
            raise ValueError("`prompt` may hold {name}, {view} and {description}, and no other braces") from None
        if "{description}" not in prompt:
            raise ValueError("`prompt` must hold {description}, or the segments would not be as their labels say")

    def prompt_for(self, guided: bool) -> str:
        """`guided` is for a model that takes guidance, as dev does."""
        if self.prompt is not None:
            return self.prompt
        return DEV_PROMPT if guided else PROMPT

    def sources(self) -> list[ModelSource]:
        """The models that a run loads by name."""
        sam = None if self.dis.checkpoint else self.sam
        checker = self.check.model if self.check.enabled else None
        return [*(ModelSource(name) for name in (sam, checker, self.clip) if name), self.flux.source]
