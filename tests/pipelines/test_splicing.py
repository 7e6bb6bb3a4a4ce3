"""Datasets whose JPEGs are spliced into their backgrounds' stored bytes."""

import base64
import io
import threading

import cv2
import numpy as np
import pytest
import simplejpeg
from PIL import Image

from segmill.engine.compositor.backends import CPU, Backends
from segmill.engine.compositor.reader import DeviceReader
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.shards import read_dataset
from segmill.kernels.arrays import to_host
from segmill.pipelines.compose import compose, composer
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.compose.machine import Machine
from segmill.pipelines.recipes.recipe import make_recipe
from tests.support import files_in, save_image, slow

SIZES = [(320, 256), (319, 250), (305, 241), (300, 200), (63, 33)]  # 300 is an odd number of MCUs


def settings_for(data, size, **more):
    return {"size": size, "backgrounds.folder": data / "coco" / "images", "layout.rotate": 0.5, **more}


@pytest.fixture(scope="module")
def jpegs(demo_bank, data, tmp_path_factory):
    found = []
    for size in SIZES:
        out = tmp_path_factory.mktemp("spliced")
        compose(demo_bank, out, 3, objects=3, settings=settings_for(data, size), workers=1, device="cpu")
        found += [stored.jpeg for stored in read_dataset(out)]
    return found


def test_pillow_opencv_and_strict_libjpeg_turbo_agree(jpegs, capfd):
    for jpeg, size in zip(jpegs, np.repeat(SIZES, 3, 0), strict=True):
        strict = simplejpeg.decode_jpeg(jpeg, strict=True)
        assert strict.shape == (size[1], size[0], 3)
        np.testing.assert_array_equal(Image.open(io.BytesIO(jpeg)), strict)
        np.testing.assert_array_equal(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1], strict)
    assert capfd.readouterr().err == ""


def test_dali_reads_them(jpegs):
    dali = pytest.importorskip("nvidia.dali")
    pipeline = dali.Pipeline(len(jpegs), 1, None, prefetch_queue_depth=1)
    with pipeline:
        pipeline.set_outputs(dali.fn.decoders.image(dali.fn.external_source(name="jpegs"), jpeg_fancy_upsampling=True))
    (images,) = pipeline.run(jpegs=[np.frombuffer(jpeg, np.uint8) for jpeg in jpegs])
    for image, jpeg in zip(images, jpegs, strict=True):
        assert np.abs(np.array(image).astype(int) - simplejpeg.decode_jpeg(jpeg)).mean() < 1


def test_a_browser_reads_them(jpegs, browser):
    script = """async source => {
        const image = Object.assign(new Image(), {src: source});
        await image.decode();
        const canvas = Object.assign(document.createElement("canvas"), {width: image.width, height: image.height});
        canvas.getContext("2d").drawImage(image, 0, 0);
        return canvas.toDataURL();
    }"""
    page = browser.new_page()
    for jpeg in jpegs:
        png = page.evaluate(script, f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}").partition(",")[2]
        shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(png))))[..., :3]
        assert np.abs(shown.astype(int) - simplejpeg.decode_jpeg(jpeg)).mean() < 1


@pytest.mark.parametrize("size", SIZES[:4])
@pytest.mark.parametrize("quality", [40, 90])
def test_the_files_show_the_scenes_as_well_as_whole_encodings_do(demo_bank, data, tmp_path, size, quality):
    settings = settings_for(data, size, quality=quality)
    compose(demo_bank, tmp_path, 8, settings=settings, workers=1, device="cpu")
    with composer.Composer(open_job(make_recipe(None, [demo_bank], settings), encoded=False), Machine(CPU, 64)) as line:
        ((pasted, _, samples),) = line.labelled([range(8)])
    for stored, image, sample in zip(read_dataset(tmp_path), pasted.images, samples, strict=True):
        whole = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(image, quality, "RGB", "420"))
        assert cv2.PSNR(simplejpeg.decode_jpeg(stored.jpeg), image) > cv2.PSNR(whole, image) - 0.5
        assert stored.labels() == sample


@pytest.mark.slow
def test_bytes_depend_on_neither_the_caches_nor_the_workers(demo_bank, data, tmp_path, monkeypatch):
    settings = settings_for(data, (250, 200), count=200, shard_size=120)
    monkeypatch.setenv("SEGMILL_CACHE", str(tmp_path / "cache"))
    ways = [{"workers": 1}, {"workers": 1, "cache_mb": 0}, {"workers": 1, "cache_mb": 3}, {"workers": 6}]
    for number, options in enumerate(ways):
        compose(demo_bank, tmp_path / str(number), settings=settings, device="cpu", **options)
        assert files_in(tmp_path / str(number)) == files_in(tmp_path / "0")


@pytest.mark.parametrize("cache_mb", [slow(0), 1])
def test_beside_a_device_the_next_batch_is_decoded_meanwhile(demo_bank, triton_device, monkeypatch, cache_mb):
    job = open_job(make_recipe(None, [demo_bank], {"size": (40, 32), "layout.objects": 2}))
    decode = DeviceReader.decode
    decoded = threading.Semaphore(0)
    threads = []

    def watched(*arguments):
        threads.append(threading.current_thread().name)
        found = decode(*arguments)
        decoded.release()
        return found

    with composer.Composer(job, Machine(CPU, 8)) as line:
        ((expected, _),) = line.drawn([range(6)])
    monkeypatch.setattr(DeviceReader, "decode", watched)
    monkeypatch.setattr("segmill.pipelines.compose.machine.GPU_BATCH_PIXELS", 2 * 40 * 32)
    with composer.Composer(job, Machine(Backends(triton_device, "turbo", "turbo"), cache_mb)) as line:
        batches = line.drawn([range(6)])
        images = [to_host(next(batches)[0].images)]
        # The second batch's decoding ends although nobody has asked for that batch.
        assert decoded.acquire(timeout=30) and decoded.acquire(timeout=30)
        images += [to_host(pasted.images) for pasted, _ in batches]
    np.testing.assert_array_equal(np.concatenate(images), expected.images)
    assert [name.startswith("decode") for name in threads].count(True) == 2


def test_a_photo_that_changes_shape_in_mid_run_is_named(demo_bank, tmp_path, monkeypatch):
    save_image(tmp_path / "a.png", np.zeros((300, 100, 3)))
    job = open_job(make_recipe(None, [demo_bank], {"size": 96, "backgrounds.folder": tmp_path}))
    save_image(tmp_path / "a.png", np.zeros((100, 100, 3)))
    monkeypatch.setenv("SEGMILL_CACHE", str(tmp_path / "cache"))  # or the pixels that it has prepared would serve
    with composer.Composer(job, Machine(CPU, 8)) as line, pytest.raises(SegmillError, match=r"a\.png has changed"):
        list(line.stored([range(8)]))
