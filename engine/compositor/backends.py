"""Which device, decoder and encoder a run uses. Only `auto` chooses: anything named works, or is an error."""

from typing import NamedTuple

from segmill.engine.compositor.gpu import cuda_problem, has_gpu
from segmill.engine.errors import SegmillError

# The GPU's codecs, best first. After them comes "turbo", which runs on the CPU and is always there.
_CODECS = {"decoder": ("triton", "dali"), "encoder": ("triton", "nvjpeg")}
_NAMES = {"dali": "DALI", "triton": "Triton", "nvjpeg": "nvJPEG", "turbo": "libjpeg-turbo"}


class Backends(NamedTuple):
    device: str | None  # a torch device for the Triton kernels, or None for NumPy and Numba
    decoder: str  # "triton", "dali" or "turbo"
    encoder: str  # "triton", "nvjpeg" or "turbo"
    notes: tuple[str, ...] = ()  # what `auto` passed over, and why

    def names(self) -> str:
        if not self.device:
            return "Numba on the CPU"
        return f"Triton on {self.device}, decoding with {_NAMES[self.decoder]}, encoding with {_NAMES[self.encoder]}"

    def __str__(self) -> str:
        return f"{self.names()} ({' '.join(self.notes)})" if self.notes else self.names()


CPU = Backends(None, "turbo", "turbo")


def choose_device(device: str = "auto") -> str | None:
    """The torch device, or None for the CPU. This is for models, so it tries no kernel and no codec."""
    return None if _obstacle(device, kernels=False) else "cuda"


def choose_backends(device: str = "auto", decoder: str = "auto", encoder: str = "auto") -> Backends:
    _check("decoder", decoder, ("auto", *_CODECS["decoder"], "turbo"))
    _check("encoder", encoder, ("auto", *_CODECS["encoder"], "turbo"))
    obstacle = _obstacle(device, kernels=True)
    notes = []
    if obstacle and device == "auto" and has_gpu():
        notes.append(f"The GPU is unused. {obstacle}")
    decoder = _codec("decoder", decoder, obstacle, notes)
    encoder = _codec("encoder", encoder, obstacle, notes)
    return Backends(None if obstacle else "cuda", decoder, encoder, tuple(notes))


def _check(setting: str, asked: str, choices: tuple[str, ...]) -> None:
    if asked not in choices:
        raise SegmillError(f"{setting} must be {', '.join(choices[:-1])} or {choices[-1]}, not {asked!r}.")


def _obstacle(device: str, kernels: bool) -> str | None:
    """Why the run won't be on a GPU, or None."""
    _check("device", device, ("auto", "cpu", "cuda"))
    if device == "cpu":
        return "The device is the CPU."
    problem = cuda_problem()
    if kernels and not problem:
        from segmill.engine.compositor.trials import kernels_problem

        problem = kernels_problem("cuda")
    if problem and device == "cuda":
        raise SegmillError(f"""Can't use `device="cuda"`. {problem}""")
    return problem


def _codec(setting: str, asked: str, obstacle: str | None, notes: list[str]) -> str:
    """The first that starts. The reason for passing one over is added to `notes`."""
    if asked == "turbo" or (asked == "auto" and obstacle):
        return "turbo"
    from segmill.engine.compositor.trials import codec_problem

    if asked != "auto":
        if problem := obstacle or codec_problem(setting, asked, "cuda"):
            raise SegmillError(f"""Can't use `{setting}="{asked}"`. {problem}""")
        return asked
    for name in _CODECS[setting]:
        problem = codec_problem(setting, name, "cuda")
        if not problem:
            return name
        notes.append(f"The {_NAMES[name]} {setting} is unused. {problem}")
    return "turbo"
