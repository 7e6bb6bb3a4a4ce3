"""The real model classes with random weights, saved as the hub stores them."""

from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from segmill.engine.relight.ic_light.settings import IcLightSettings
from segmill.engine.relight.ic_light.weights import OFFSETS_FILE

TINY_TEXT = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_UNET = {
    "block_out_channels": (16, 16),
    "down_block_types": ("DownBlock2D", "DownBlock2D"),
    "up_block_types": ("UpBlock2D", "UpBlock2D"),
    "layers_per_block": 1,
    "attention_head_dim": 2,
    "norm_num_groups": 4,
}
TINY_VAE = {"block_out_channels": (8, 8, 8, 8), "layers_per_block": 1, "norm_num_groups": 2}


def save_tiny_ic_light(folder: Path) -> IcLightSettings:
    """Settings that load the saved models and take a few steps. A canvas of 64 px is enough."""
    save_random_ic_light(folder, TINY_TEXT, TINY_UNET, TINY_VAE)
    return IcLightSettings(base=str(folder), offsets=str(folder), steps=3, refine_steps=2)


def save_random_ic_light(folder: Path, text: dict[str, Any], unet: dict[str, Any], vae: dict[str, Any]) -> None:
    """The base model and the offsets, in one folder."""
    tokenizer = _tokenizer()
    tokenizer.save_pretrained(folder / "tokenizer")
    special = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = CLIPTextConfig(vocab_size=len(tokenizer), **special, **text)
        CLIPTextModel(config).save_pretrained(folder / "text_encoder")
        AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4, **vae
        ).save_pretrained(folder / "vae")
        model = UNet2DConditionModel(sample_size=64, cross_attention_dim=config.hidden_size, **unet)
        model.save_pretrained(folder / "unet")
        tensors = model.state_dict()
        tensors["conv_in.weight"] = tensors["conv_in.weight"].repeat(1, 2, 1, 1)
        offsets = {name: (torch.randn_like(like) * like.abs().mean() / 2).half() for name, like in tensors.items()}
        save_file(offsets, folder / OFFSETS_FILE)


def _tokenizer() -> CLIPTokenizer:
    """One token a letter, but for pairs of lower-case letters: the shipped prompts fit one chunk, as in CLIP's."""
    alphabet = sorted(ByteLevel.alphabet())
    letters = "abcdefghijklmnopqrstuvwxyz"
    merges = [(first, second) for first in letters for second in letters]
    words = [*alphabet, *(f"{letter}</w>" for letter in alphabet), *map("".join, merges)]
    words += ["<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer(vocab={word: number for number, word in enumerate(words)}, merges=merges, model_max_length=77)


def random_scenes(count: int, width: int, height: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A box of noise over grey in each, and its alpha: the first two arguments of `IcLight.relight`."""
    colour = torch.randint(256, (count, height, width, 3), generator=torch.Generator().manual_seed(0))
    alpha = torch.zeros(count, height, width, dtype=torch.uint8)
    alpha[:, height // 4 : height * 3 // 4, width // 8 : width // 2] = 255
    return torch.where(alpha[..., None] > 0, colour, 127).byte(), alpha
