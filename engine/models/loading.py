"""Loads weights from the Hugging Face hub or a folder, and identifies them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch
import xxhash
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError

from segmill.engine.errors import SegmillError, first_line
from segmill.engine.io.files import printable
from segmill.engine.models.hub import explain_hub_error

_FAILURES = OSError, ValueError, RuntimeError, SafetensorError

T = TypeVar("T")


@contextmanager
def loading(what: str, source: str) -> Iterator[None]:
    """Reports the many ways in which a download or a checkpoint fails as one error that says what to do."""
    try:
        yield
    except _FAILURES as error:
        explain_hub_error(error, source)
        reason = first_line(error)
        raise SegmillError(
            f"Can't load the {what} from {source}. Give the name of a model on the Hugging Face hub, "
            f"or a folder that holds a whole copy of one. ({reason})"
        ) from error


def cache_first(load: Callable[..., T], what: str, source: str) -> T:
    """`load` takes `local_files_only`. The hub is asked only for what the cache lacks.

    diffusers asks it about a checkpoint in several files even when all are cached, and so fails offline.
    """
    if not Path(source).exists():
        with suppress(SegmillError, *_FAILURES):
            return load(local_files_only=True)
    with loading(what, source):
        return load(local_files_only=False)


def load_config(config_class: Any, source: str, part: str) -> dict[str, Any]:
    """Of a diffusers class."""
    return dict(cache_first(partial(config_class.load_config, source, subfolder=part), part, source))


def load_part(model_class: Any, source: str, part: str, **options: Any) -> Any:
    """One subfolder of a diffusers pipeline, or with "" a model's own folder, as a frozen model."""
    what = part or "model"
    load = partial(model_class.from_pretrained, source, subfolder=part, output_loading_info=True, **options)
    model, report = cache_first(load, what, source)
    # Both libraries only warn about these, and leave them random or empty.
    if missing := sorted(report["missing_keys"]):
        raise SegmillError(f"The {what} in {source} lacks {len(missing)} tensors, such as {missing[0]}. Get it again.")
    return model.eval().requires_grad_(False)


def load_tokenizer(tokenizer_class: Any, source: str, part: str, vocabulary: int) -> Any:
    """`vocabulary` is the size of its text encoder's, which may be rounded up."""
    what = part or "tokenizer"

    def load(local_files_only: bool) -> Any:
        tokenizer = tokenizer_class.from_pretrained(source, subfolder=part, local_files_only=local_files_only)
        # Without its files, a tokenizer loads with an all but empty vocabulary.
        if not 0.9 * vocabulary <= len(tokenizer) <= vocabulary:
            raise SegmillError(f"The {what} in {source} is missing, or is another model's. Get it again.")
        return tokenizer

    return cache_first(load, what, source)


def load_model_config(source: str) -> dict[str, Any]:
    """Of a transformers model."""
    with loading("model", source):
        return msgspec.json.decode(find_file(source, "config.json").read_bytes(), type=dict[str, Any])


def token_ids(tokenizer: Any, texts: Sequence[str], length: int) -> torch.Tensor:
    """[len(texts), length], padded or cut."""
    return torch.tensor(tokenizer(list(texts), padding="max_length", max_length=length, truncation=True)["input_ids"])


def load_text_reader(tokenizer_class: Any, source: str, model: Any) -> Callable[[Sequence[str]], torch.Tensor]:
    """For a model of pictures and texts: from texts to their token ids, at the model's full length."""
    text = model.config.text_config
    tokenizer = load_tokenizer(tokenizer_class, source, "", text.vocab_size)
    return partial(token_ids, tokenizer, length=text.max_position_embeddings)


def public_name(source: str) -> str:
    """A model's name on the hub, or the last part of its path: the rest is nobody else's business."""
    return printable(Path(source).resolve().name) if Path(source).exists() else source


def find_file(source: str, name: str) -> Path:
    """`source` is the file itself, a folder that holds `name`, or a hub repository that does."""
    path = Path(source)
    if path.exists():
        return path / name if path.is_dir() else path
    return Path(cache_first(partial(hf_hub_download, source, name), name, source))


def fingerprint(module: torch.nn.Module) -> str:
    """A hash of the parameters and buffers, which is the same wherever they were loaded from."""
    digest = xxhash.xxh3_128()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
