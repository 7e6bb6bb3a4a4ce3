"""diffusers' own FLUX pipeline, to compare pictures and speed with."""

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxPipeline, FluxTransformer2DModel
from transformers import CLIPTextModel, CLIPTokenizer, T5EncoderModel, T5Tokenizer


def diffusers_flux(settings, device):
    """A function like `Flux.draw`, whose pictures are floats from 0 to 1."""
    dtype = torch.float32 if device == "cpu" else torch.bfloat16
    classes = {
        "scheduler": FlowMatchEulerDiscreteScheduler,
        "tokenizer": CLIPTokenizer,
        "tokenizer_2": T5Tokenizer,
        "text_encoder": CLIPTextModel,
        "text_encoder_2": T5EncoderModel,
        "transformer": FluxTransformer2DModel,
        "vae": AutoencoderKL,
    }
    parts = {
        name: kind.from_pretrained(
            settings.model, subfolder=name, **({"torch_dtype": dtype} if issubclass(kind, torch.nn.Module) else {})
        )
        for name, kind in classes.items()
    }
    pipeline = FluxPipeline(**parts).to(device)
    pipeline.set_progress_bar_config(disable=True)
    effort = settings.effort(pipeline.transformer.config.guidance_embeds)

    def draw(prompts, seeds):
        return pipeline(
            list(prompts),
            height=settings.size,
            width=settings.size,
            num_inference_steps=effort.steps,
            guidance_scale=effort.guidance,
            max_sequence_length=effort.tokens,
            generator=[torch.Generator().manual_seed(seed) for seed in seeds],
            output_type="pt",
        ).images

    return draw
