"""All that a script needs. docs/python.md is the reference.

A name's module is imported when the name is first used, so a script pays for no extra that it doesn't call.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segmill.engine.backgrounds.base import BackgroundSettings
    from segmill.engine.bank.reader import Bank
    from segmill.engine.bank.table import metadata_table
    from segmill.engine.effects.settings import LookSettings, RelightSettings
    from segmill.engine.errors import SegmillError
    from segmill.engine.expressions.writer import ExpressionSettings
    from segmill.engine.layout.settings import (
        BankSettings,
        ClassSettings,
        DistractorSettings,
        LayoutSettings,
        SelectionSettings,
    )
    from segmill.engine.llm.server import Server
    from segmill.engine.scoring.settings import Training
    from segmill.exporters.dataset.shards import read_dataset
    from segmill.exporters.loader import ShardDataset, collate
    from segmill.kernels.blend import lab_blend
    from segmill.pipelines.augment import augment
    from segmill.pipelines.compose import compose
    from segmill.pipelines.demo import demo
    from segmill.pipelines.describe import describe
    from segmill.pipelines.doctor import doctor
    from segmill.pipelines.engines import build_engines, check_engines, job_settings, list_engines
    from segmill.pipelines.evaluate import count_attributes, evaluate_gap, evaluate_masks, read_expressions
    from segmill.pipelines.export import export
    from segmill.pipelines.fetch import fetch
    from segmill.pipelines.generate import generate
    from segmill.pipelines.generate.prompts import write_prompts
    from segmill.pipelines.importing import import_bank
    from segmill.pipelines.paste import Paste
    from segmill.pipelines.preview import preview
    from segmill.pipelines.recipes.recipe import Recipe
    from segmill.pipelines.run.progress import Progress
    from segmill.pipelines.scenes import Scene, Scenes
    from segmill.pipelines.score import score
    from segmill.pipelines.stream import SceneStream
    from segmill.pipelines.synres import synres
    from segmill.pipelines.trial import try_models
    from segmill.pipelines.verify import verify

_HOMES = {
    "engine.backgrounds.base": ["BackgroundSettings"],
    "engine.bank.reader": ["Bank"],
    "engine.bank.table": ["metadata_table"],
    "engine.effects.settings": ["LookSettings", "RelightSettings"],
    "engine.errors": ["SegmillError"],
    "engine.expressions.writer": ["ExpressionSettings"],
    "engine.layout.settings": [
        "BankSettings",
        "ClassSettings",
        "DistractorSettings",
        "LayoutSettings",
        "SelectionSettings",
    ],
    "engine.llm.server": ["Server"],
    "engine.scoring.settings": ["Training"],
    "exporters.dataset.shards": ["read_dataset"],
    "exporters.loader": ["ShardDataset", "collate"],
    "kernels.blend": ["lab_blend"],
    "pipelines.augment": ["augment"],
    "pipelines.compose": ["compose"],
    "pipelines.demo": ["demo"],
    "pipelines.describe": ["describe"],
    "pipelines.doctor": ["doctor"],
    "pipelines.engines": ["build_engines", "check_engines", "job_settings", "list_engines"],
    "pipelines.evaluate": ["count_attributes", "evaluate_gap", "evaluate_masks", "read_expressions"],
    "pipelines.export": ["export"],
    "pipelines.fetch": ["fetch"],
    "pipelines.generate": ["generate"],
    "pipelines.generate.prompts": ["write_prompts"],
    "pipelines.importing": ["import_bank"],
    "pipelines.paste": ["Paste"],
    "pipelines.preview": ["preview"],
    "pipelines.recipes.recipe": ["Recipe"],
    "pipelines.run.progress": ["Progress"],
    "pipelines.scenes": ["Scene", "Scenes"],
    "pipelines.score": ["score"],
    "pipelines.stream": ["SceneStream"],
    "pipelines.synres": ["synres"],
    "pipelines.trial": ["try_models"],
    "pipelines.verify": ["verify"],
}
__all__ = [
    "BackgroundSettings",
    "Bank",
    "BankSettings",
    "ClassSettings",
    "DistractorSettings",
    "ExpressionSettings",
    "LayoutSettings",
    "LookSettings",
    "Paste",
    "Progress",
    "Recipe",
    "RelightSettings",
    "Scene",
    "SceneStream",
    "Scenes",
    "SegmillError",
    "SelectionSettings",
    "Server",
    "ShardDataset",
    "Training",
    "augment",
    "build_engines",
    "check_engines",
    "collate",
    "compose",
    "count_attributes",
    "demo",
    "describe",
    "doctor",
    "evaluate_gap",
    "evaluate_masks",
    "export",
    "fetch",
    "generate",
    "import_bank",
    "job_settings",
    "lab_blend",
    "list_engines",
    "metadata_table",
    "preview",
    "read_dataset",
    "read_expressions",
    "score",
    "synres",
    "try_models",
    "verify",
    "write_prompts",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"segmill.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
