"""Reading a batch for a decoder on the device."""

import pytest

from segmill.engine.compositor import reader
from segmill.engine.compositor.backends import Backends
from segmill.engine.errors import SegmillError
from segmill.kernels.arrays import to_host
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.recipes.recipe import make_recipe
from segmill.pipelines.run.workers import Inline


def smallest_levels(bank, backends, count):
    """And a background, read in two shares."""
    job = open_job(make_recipe(None, [bank], {"size": 32}))
    (bank,) = job.files.catalogue.banks
    levels = {row: len(bank.segment(row).levels) - 1 for row in range(count)}
    sizes = {row << 4 | level: bank.rgba(row, level).shape[1::-1] for row, level in levels.items()}
    sizes[-1] = reader.read_header(job.files.backgrounds.jpeg(0)).size
    found = reader.threaded_reader(job.files, backends, Inline(), 2).decode(list(sizes), sizes)
    return found.starts, to_host(found.colour).tobytes(), to_host(found.alpha).tobytes()


def test_jpegs_that_outgrow_their_room_are_read_again(demo_bank, triton_device, monkeypatch):
    monkeypatch.setattr(reader, "HEADROOM", 0)
    expected = smallest_levels(demo_bank, Backends(triton_device, "turbo", "turbo"), 2)
    assert smallest_levels(demo_bank, Backends(triton_device, "triton", "turbo"), 2) == expected


def test_a_wrong_first_batch_from_triton_is_refused(demo_bank, triton_device, monkeypatch):
    monkeypatch.setattr("segmill.kernels.cuda.jpeg.decode.decode", lambda data, files, rgb: rgb.zero_())
    with pytest.raises(SegmillError, match="aren't libjpeg-turbo's"):
        smallest_levels(demo_bank, Backends(triton_device, "triton", "turbo"), 0)
