"""What a job needs of a text-to-image model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from torch import Tensor


class TextToImage(Protocol):
    name: str
    """For provenance. It holds no local path."""
    fingerprint: str
    """Of the weights, and the settings that change a picture."""

    def draw(self, prompts: Sequence[str], seeds: Sequence[int]) -> "Tensor":
        """A picture for each prompt and seed, as [N,3,H,W] uint8 on the model's device.

        A prompt that is given several times is encoded once. A picture doesn't depend on the rest of the call.
        """
