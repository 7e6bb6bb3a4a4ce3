import torch
import triton
import triton.language as tl

from segmill.kernels.arrays import Array, Host
from segmill.kernels.cuda.pixels import fade, upload

BLOCK = 2048
PROGRAMS = 32  # for each entry, at most


def premultiply(atlas: torch.Tensor, entries: Host, colour: Array, alpha: Array) -> None:
    if len(entries):
        programs = min(PROGRAMS, triton.cdiv(int(entries["pixels"].max()), BLOCK))
        premultiply_kernel[len(entries), programs](atlas, upload(entries, atlas.device), colour, alpha, BLOCK)


@triton.jit
def premultiply_kernel(
    atlas: tl.tensor, entries: tl.tensor, colour: tl.tensor, alpha: tl.tensor, BLOCK: tl.constexpr
) -> None:
    entry = entries + 3 * tl.program_id(0)  # the fields of records.ENTRY, in order
    out = atlas + tl.load(entry)
    pixels = tl.load(entry + 1).to(tl.int32)
    source = tl.load(entry + 2)
    rgb = colour + 3 * source
    start = tl.program_id(1) * BLOCK
    while start < pixels:
        i = start + tl.arange(0, BLOCK)
        inside = i < pixels
        pixel = tl.full((BLOCK,), 255, tl.uint32) << 24
        for c in tl.static_range(3):
            pixel |= tl.load(rgb + 3 * i + c, inside, other=0).to(tl.uint32) << (8 * c)
        pixel = fade(pixel, tl.load(alpha + source + i, inside, other=0).to(tl.uint32))
        tl.store(out + i, pixel.to(tl.int32, bitcast=True), inside)
        start += tl.num_programs(1) * BLOCK
