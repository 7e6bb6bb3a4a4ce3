"""Placing a scene's objects by rejection sampling, with visibility estimated from coarse masks.

Each placed object is a cloud of cell centres whose weights sum to the share of it that is still visible.
"""

import math
from typing import Any

import numpy as np

from segmill.engine.bank.format import GRID
from segmill.engine.layout.pose import fill_layer, inverse, reach
from segmill.engine.layout.protected import Protected
from segmill.engine.rng import Purpose, stream, uniform
from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled

PROPOSALS = 100
# The estimate is a few points off, so the planner asks for more than the promise, and more again at each attempt.
MARGIN = 0.045
MEAN_MARGIN = 0.012
MARGIN_STEP = 0.004
X = 0
Y = 1
WEIGHT = 2
HOST_MARGIN = 0.1
REGION_GRID = 128  # cells each way, in which a scene says where feet may be
REGION_DRAWS = 16  # for a cell that is also where the object aims to be
SAME_COLOUR = 30  # levels, summed over the channels
INSIDE = 0.85  # an object that has an aim keeps this much of its box's width and height on the canvas, if it can

# Where an object's foot is to be: within `across` and `down` of (x, y), or anywhere if y is NaN. Of two objects that
# overlap, one with an aim is in front only if it stands lower.
AIM = np.dtype([*((name, np.float64) for name in ("x", "y", "across", "down")), ("distracts", np.bool_)])


@compiled
def _cloud(pose: Any, coarse: Host, cloud: Host) -> int:
    """Fill `cloud` with the covered cells, relative to the centre, and return their number."""
    size = 0
    total = 0.0
    for cell in range(GRID * GRID):
        total += coarse[cell]
    for cell in range(GRID * GRID):
        if coarse[cell]:
            u = ((cell % GRID + 0.5) / GRID - 0.5) * pose.width * pose.scale
            v = ((cell // GRID + 0.5) / GRID - 0.5) * pose.height * pose.scale
            cloud[X, size] = pose.xu * u + pose.xv * v
            cloud[Y, size] = pose.yu * u + pose.yv * v
            cloud[WEIGHT, size] = coarse[cell] / total
            size += 1
    return size


@compiled
def _move(cloud: Host, size: int, x: float, y: float) -> None:
    for i in range(size):
        cloud[X, i] += x
        cloud[Y, i] += y


@compiled
def _lowest(cloud: Host, size: int) -> float:
    lowest: float = cloud[Y, 0]
    for i in range(size):
        lowest = max(lowest, cloud[Y, i])
    return lowest


@compiled
def _marked(flags: Host) -> Host:
    """NumPy's `flatnonzero`, which is slow to compile."""
    places = np.empty(len(flags), np.int64)
    count = 0
    for place in range(len(flags)):
        places[count] = place
        count += flags[place]
    return places[:count]


@compiled
def _on_canvas(pose: Any, cloud: Host, size: int, width: int, height: int, commit: bool) -> float:
    """The share of a new object that is on the canvas. With `commit`, its cloud moves there and loses the rest."""
    across, down = reach(pose)
    per_column = GRID / (2 * across)
    per_row = GRID / (2 * down)
    share = 0.0
    for i in range(size):
        x = pose.x + cloud[X, i]
        y = pose.y + cloud[Y, i]
        weight = cloud[WEIGHT, i] * min(max(min(x, width - x) * per_column + 0.5, 0.0), 1.0)
        weight *= min(max(min(y, height - y) * per_row + 0.5, 0.0), 1.0)
        share += weight
        if commit:
            cloud[X, i] = x
            cloud[Y, i] = y
            cloud[WEIGHT, i] = weight
    return share


@compiled
def _hidden_by(pose: Any, coarse: Host, cloud: Host, size: int, commit: bool) -> float:
    """The share of an earlier object that the posed one hides. With `commit`, its cloud loses that."""
    per_u = GRID / (pose.width * pose.scale)
    per_v = GRID / (pose.height * pose.scale)
    ux, uy, vx, vy = inverse(pose)
    centre_x = pose.x
    centre_y = pose.y
    hidden = 0.0
    for i in range(size):
        x = cloud[X, i] - centre_x
        y = cloud[Y, i] - centre_y
        u = (ux * x + uy * y) * per_u + GRID / 2
        v = (vx * x + vy * y) * per_v + GRID / 2
        if 0 <= u < GRID and 0 <= v < GRID:
            loss = cloud[WEIGHT, i] * coarse[int(v) * GRID + int(u)] * (1 / 255)
            hidden += loss
            if commit:
                cloud[WEIGHT, i] -= loss
    return hidden


@compiled
def _meet(pose: Any, other: Any, gap: float) -> bool:
    across, down = reach(pose)
    other_across, other_down = reach(other)
    return bool(abs(pose.x - other.x) < across + other_across + gap and abs(pose.y - other.y) < down + other_down + gap)


@compiled
def _blend_in(colours: Host, k: int, j: int) -> bool:
    """Whether two objects are silhouettes of one colour, between which no edge would show."""
    difference = 0.0
    for channel in range(3):
        difference += abs(colours[k, channel] - colours[j, channel])
    return difference < SAME_COLOUR


@compiled
def _near(aim: float, reach: float, low: float, high: float, roll: float) -> float:
    """A number within reach of the aim, once that is brought between `low` and `high`."""
    aim = min(max(aim, low), high)
    start = max(aim - reach, low)
    return start + roll * (min(aim + reach, high) - start)


@compiled
def _propose(pose: Any, aim: Any, drop: float, cells: Host, width: int, height: int, state: Host) -> None:
    """Set the pose's centre. Its foot is `drop` below that, and in one of the `cells` if there are any."""
    across, down = reach(pose)
    if len(cells):
        for _ in range(REGION_DRAWS):
            row, column = divmod(cells[int(uniform(state) * len(cells))], REGION_GRID)
            x = (column + uniform(state)) * width / REGION_GRID
            y = (row + uniform(state)) * height / REGION_GRID - drop
            if not abs(y + drop - aim.y) > aim.down:
                break
    elif math.isnan(aim.y):
        x = uniform(state) * width
        y = uniform(state) * height
    else:
        side = min((2 * INSIDE - 1) * across, width / 2)
        end = min((2 * INSIDE - 1) * down, height / 2)
        x = _near(aim.x, aim.across, side, width - side, uniform(state))
        y = _near(aim.y - drop, aim.down, end, height - end, uniform(state))
    # The corner goes on a whole pixel, so that a segment at its own size is copied exactly.
    pose.x = np.floor(x - across + 0.5) + across
    pose.y = np.floor(y - down + 0.5) + down


@compiled
def place(
    seed: int,
    indices: Host,
    attempts: Host,
    counts: Host,
    poses: Host,
    aims: Host,
    allowed: Host,
    coarse: Host,
    colours: Host,
    protected: Protected,
    promise: tuple[float, float],
    width: int,
    height: int,
    may_drop: Host,
    levels: Host,
    layers: Host,
) -> Host:
    """Centre the [B,K] `poses` whose x is NaN, and fill `layers` and `levels`.

    `allowed` has a row of a region's cells for each scene, or empty rows. Returns [B,K] bool: which objects were
    placed. A scene is given up when a labelled object first fails, unless it `may_drop`.
    """
    placed = np.zeros(poses.shape, np.bool_)
    slots = poses.shape[1]
    clouds = np.empty((slots, 3, GRID * GRID))
    sizes = np.zeros(slots, np.int64)
    visible = np.empty(slots)
    feet = np.empty(slots)
    most_hosts = protected.poses.shape[1]
    host_clouds = np.empty((most_hosts, 3, GRID * GRID))
    host_sizes = np.zeros(most_hosts, np.int64)
    spare = np.empty(most_hosts)  # the share of each that may still be hidden
    for b in range(len(indices)):
        state = stream(seed, Purpose.PLACEMENT.value, indices[b], attempts[b])
        extra = min(attempts[b], 8) * MARGIN_STEP
        least = promise[0] + MARGIN + extra if promise[0] > 0 else -1.0
        allowance = 1 - promise[1] - MEAN_MARGIN - extra / 4 if promise[1] > 0 else 2.0
        apart = least >= 1 or allowance <= 0  # too fine for the estimate: whole boxes stay apart and on the canvas
        hosts = protected.poses[b, : protected.counts[b]]
        for j in range(len(hosts)):
            host_sizes[j] = _cloud(hosts[j], protected.coarse[b, j], host_clouds[j])
            _move(host_clouds[j], host_sizes[j], hosts[j].x, hosts[j].y)
            spare[j] = protected.may_hide[b, j] - HOST_MARGIN
        cells = _marked(allowed[b])
        if len(cells) == allowed.shape[1]:
            cells = cells[:0]
        elif not len(cells):
            continue
        labelled = 0
        for k in range(counts[b]):
            labelled += not aims[b, k].distracts
        lost = 0.0
        done = 0
        for k in range(counts[b]):
            pose = poses[b, k]
            aim = aims[b, k]
            free = math.isnan(poses[b, k].x)
            sizes[k] = _cloud(pose, coarse[b, k], clouds[k])
            across, down = reach(pose)
            drop = min(_lowest(clouds[k], sizes[k]) + down / GRID, down)
            gap = 4 + 2 * pose.scale if apart else 0.0
            # Half of what later objects may lose can be used early, since the large ones come first and lose most.
            budget = allowance * (done + 1 if may_drop[b] else (labelled + done + 1) / 2) - lost
            for _ in range(PROPOSALS if free else 1):
                if free:
                    _propose(pose, aim, drop, cells, width, height, state)
                feet[k] = np.inf if math.isnan(aim.y) else pose.y + drop
                inside = min(pose.x, width - pose.x) >= across + gap and min(pose.y, height - pose.y) >= down + gap
                loss = 0.0 if inside else 1 - _on_canvas(pose, clouds[k], sizes[k], width, height, False)
                good = inside if apart else 1 - loss >= least
                if aim.distracts:  # only what the labelled objects lose counts towards their mean
                    loss = 0.0
                for j in range(k):
                    if good and placed[b, j] and _meet(pose, poses[b, j], gap):
                        hidden = _hidden_by(pose, coarse[b, k], clouds[j], sizes[j], False)
                        loss += 0.0 if aims[b, j].distracts else hidden
                        good = not apart and visible[j] - hidden >= least and (hidden == 0 or feet[k] >= feet[j])
                        good = good and not _blend_in(colours[b], k, j)
                for j in range(len(hosts)):
                    if good and _meet(pose, hosts[j], 3 + 3 * max(pose.scale, 1)):
                        hidden = _hidden_by(pose, coarse[b, k], host_clouds[j], host_sizes[j], False)
                        good = hidden < spare[j] and (hidden == 0 or feet[k] >= hosts[j].y + hosts[j].height / 2)
                if good and (apart or loss <= budget):
                    placed[b, k] = True
                    lost = lost + loss
                    done = done + (not aim.distracts)
                    break
            if placed[b, k]:
                for j in range(k):
                    if placed[b, j] and _meet(pose, poses[b, j], 0.0):
                        visible[j] -= _hidden_by(pose, coarse[b, k], clouds[j], sizes[j], True)
                for j in range(len(hosts)):
                    if _meet(pose, hosts[j], 0.0):
                        spare[j] -= _hidden_by(pose, coarse[b, k], host_clouds[j], host_sizes[j], True)
                visible[k] = _on_canvas(pose, clouds[k], sizes[k], width, height, True)
                levels[b, k] = fill_layer(layers[b, k], pose)
            elif not (may_drop[b] or aim.distracts):
                placed[b].fill(False)
                break
    return placed
