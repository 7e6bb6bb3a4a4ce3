"""The choices that every model offers."""

from typing import Literal

Runtime = Literal["auto", "eager", "compiled", "tensorrt"]
Precision = Literal["auto", "fp32", "fp16", "bf16", "fp8"]
