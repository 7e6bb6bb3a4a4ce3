import numpy as np
from numpy import uint8, uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled
from segmill.kernels.cpu.lines import prefetch


def scan(owners: Host, objects: int) -> tuple[Host, Host, Host]:
    table = np.zeros((len(owners), objects, 5), np.int32)
    parts = [_runs(owner_map) for owner_map in owners]
    for runs, rows in zip(parts, table, strict=True):
        _measure(runs, owners.shape[1], owners.shape[2], rows)
    return np.concatenate([np.empty(0, uint32), *parts]), np.cumsum([0, *map(len, parts)]), table


@compiled
def _runs(owners: Host) -> Host:
    """Runs go down the columns but memory goes along the rows: compare row with row, then sort by column."""
    height, width = owners.shape
    found = np.empty(height * width, uint32)  # y << 12 | x
    slots = np.zeros(width + 1, np.int64)
    words = np.zeros((width + 31) // 32 * 4, np.uint64)
    changed = words.view(uint8)
    count = 0
    for y in range(height):
        row = owners[y]
        for x in range(0, width, 64):
            prefetch(row, 8 * width + x)
        if y:
            above = owners[y - 1]
            for x in range(width):
                changed[x] = row[x] != above[x]
        else:
            changed[0] = 1
            for x in range(1, width):
                changed[x] = row[x] != owners[height - 1, x - 1]
        for group in range(len(words) // 4):
            if words[4 * group] | words[4 * group + 1] | words[4 * group + 2] | words[4 * group + 3]:
                for word in range(4 * group, 4 * group + 4):
                    bits = words[word]
                    while bits:
                        lowest = bits & (~bits + np.uint64(1))
                        # `lowest` is 1 << 8 n, and the product's top byte is n.
                        found[count] = y << 12 | 8 * word + np.int64(lowest * np.uint64(0x01020304050607) >> 56)
                        count += 1
                        bits ^= lowest
    for i in range(count):
        slots[(found[i] & 4095) + 1] += 1
    for x in range(width):
        slots[x + 1] += slots[x]
    runs = np.empty(count, uint32)
    for i in range(count):
        y, x = found[i] >> 12, found[i] & 4095
        runs[slots[x]] = (x * height + y) << 8 | owners[y, x]
        slots[x] += 1
    return runs


@compiled
def _measure(runs: Host, height: int, width: int, table: Host) -> None:
    """Fill table[owner - 1] with area, x, y, w, h."""
    x = 0
    for i in range(len(runs)):
        owner, start = runs[i] & 255, runs[i] >> 8
        if owner == 0 or owner > len(table):
            continue
        end = runs[i + 1] >> 8 if i + 1 < len(runs) else height * width
        while start >= (x + 1) * height:
            x += 1
        top, bottom, right = start - x * height, end - x * height, x + 1
        if bottom > height:  # the run goes on in the next column
            top, bottom, right = 0, height, (end - 1) // height + 1
        k = owner - 1
        if table[k, 0] == 0:
            table[k, 1], table[k, 2] = x, top
        table[k, 0] += end - start
        table[k, 2], table[k, 3], table[k, 4] = min(table[k, 2], top), right, max(table[k, 4], bottom)
    for k in range(len(table)):
        table[k, 3] -= table[k, 1]
        table[k, 4] -= table[k, 2]


@compiled
def rle(runs: Host, count: int, pixels: int) -> tuple[Host, int]:
    """The counts of owners 0 to `count` as ASCII with a space between them, and the length of that text."""
    # An owner's edges are the starts and ends of its runs. Its counts are the steps between them.
    first = np.zeros(count + 2, np.int64)
    for run in runs:
        first[(run & 255) + 1] += 2
    for owner in range(count + 1):
        first[owner + 1] += first[owner]
    edges, filled = np.empty(2 * len(runs), np.int64), first.copy()
    for i in range(len(runs)):
        owner = runs[i] & 255
        edges[filled[owner]] = runs[i] >> 8
        edges[filled[owner] + 1] = runs[i + 1] >> 8 if i + 1 < len(runs) else pixels
        filled[owner] += 2

    text, length = np.empty(12 * len(runs) + 7 * (count + 1), uint8), 0
    for owner in range(count + 1):
        own = edges[first[owner] : first[owner + 1]]
        position, previous, before = 0, 0, 0
        for i in range(len(own) + 1):
            step = (own[i] if i < len(own) else pixels) - position
            if position == pixels:
                break
            # From the fourth on, a count is stored less the one two before it: 5 bits a character, low bits first.
            value = step - before if i > 2 else step
            position, previous, before = position + step, step, previous
            while not -16 <= value < 16:
                text[length] = 48 + (value & 31 | 32)
                length += 1
                value >>= 5
            text[length] = 48 + (value & 31)
            length += 1
        text[length] = 32
        length += 1
    return text, length - 1


@compiled
def parse_rle(text: Host) -> Host:
    """The counts in compressed COCO RLE. Malformed text just gives counts that don't add up."""
    counts, count, value, shift = np.empty(len(text), np.int64), 0, 0, 0
    for character in text:
        group = int(character) - 48
        value |= (group & 31) << shift
        shift = min(shift + 5, 55)
        if not group & 32:
            counts[count] = value - ((group & 16) >> 4 << shift) + (counts[count - 2] if count > 2 else 0)
            count, value, shift = count + 1, 0, 0
    return counts[:count]
