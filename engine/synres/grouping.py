"""Step 2: expressions whose masks agree over a target's images form a group, and share the mean of those masks."""

from typing import NamedTuple

import numpy as np

from segmill.engine.synres.settings import SynresSettings
from segmill.kernels.arrays import Array, Host, to_host
from segmill.kernels.iou import Masks, pairwise_iou


class Group(NamedTuple):
    expressions: tuple[int, ...]
    masks: Array  # [M,H,W] bool, where the soft masks are. One may be empty: the target was not found in that image.


def group_targets(soft: Masks, settings: SynresSettings) -> list[list[Group]]:
    """Each target's groups, from [T,M,N,H,W] soft masks: T targets, their M images and their N expressions.

    Values are floats from 0 to 1, uint8 from 0 to 255, or bool. A target with fewer expressions is padded with zeros,
    which join no group. A target with no consensus has no groups.
    """
    if soft.ndim != 5 or not soft.shape[1]:
        raise ValueError(f"Expected [T,M,N,H,W] soft masks of one image or more, not {tuple(soft.shape)}")
    is_uint8 = str(soft.dtype).endswith("uint8")
    level = settings.threshold * (255 if is_uint8 else 1)
    # A whole number keeps the comparison in uint8.
    agreement = mean_iou(soft >= (int(np.ceil(level)) if is_uint8 else level))
    groups = []
    for t, ious in enumerate(agreement):
        alone = [(j,) for j in range(len(ious)) if ious[j, j] > 0]
        members = consensus(ious, settings.tau) if settings.grouping else alone
        refined = [Group(expressions, refine(soft[t], expressions, level)) for expressions in members]
        groups.append([group for group in refined if group.masks.any()])
    return groups


def mean_iou(masks: Masks) -> Host:
    """[T,M,N,H,W] bool to [T,N,N]: the IoU of two expressions' masks, averaged over the M images."""
    targets, images, count, height, width = masks.shape
    ious = to_host(pairwise_iou(masks.reshape(targets * images, count, height, width)))
    return np.asarray(ious.reshape(targets, images, count, count).mean(1))


def consensus(ious: Host, tau: float) -> list[tuple[int, ...]]:
    """The connected components, of two expressions or more, of the pairs above `tau` in an [N,N] matrix."""
    labels = np.arange(len(ious))
    for i, j in np.argwhere(np.triu(ious > tau, 1)):
        labels[labels == labels[j]] = labels[i]
    components = {tuple(np.flatnonzero(labels == label).tolist()) for label in labels}
    return sorted(members for members in components if len(members) > 1)


def refine(soft: Masks, expressions: tuple[int, ...], level: float) -> Masks:
    """[M,N,H,W] to [M,H,W] bool: where the mean of those expressions' soft masks is at least `level`."""
    # Added one by one in float32, so that every device rounds alike.
    first = soft[:, expressions[0]]
    total = first.astype(np.float32) if isinstance(first, np.ndarray) else first.float().clone()
    for j in expressions[1:]:
        total += soft[:, j]
    return total >= level * len(expressions)
