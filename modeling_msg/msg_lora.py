"""A LoRA adapter on a pretrained backbone, by way of peft."""

import re
from typing import Any

import torch
from transformers import PreTrainedModel

from configuration_msg import MSGConfig

# The start of the name of each weight that the base brings.
BASE_WEIGHT = re.compile(r"^backbone\.transformer\.(?!.*lora_)")


def lora_settings(transformer: PreTrainedModel, config: MSGConfig) -> dict[str, Any]:
    """The arguments of peft's `LoraConfig`."""
    left_alone = range(round((1 - config.lora_encoder_share) * transformer.config.num_hidden_layers))
    return {
        "r": config.lora_rank,
        "lora_alpha": 2 * config.lora_rank,
        "target_modules": "all-linear",
        "exclude_modules": rf".*encoder\.\w+\.({'|'.join(map(str, left_alone))})\..*" if left_alone else None,
    }


def add_lora(transformer: PreTrainedModel, config: MSGConfig) -> None:
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ImportError:
        raise ImportError("This model has a LoRA adapter, which needs the `backbone` extra: pip install peft") from None
    inject_adapter_in_model(LoraConfig(**lora_settings(transformer, config)), transformer)
    # Under autocast, peft would cast each input to float32 and back. A T5 in float16 needs the cast: it mixes types.
    for layer in transformer.modules():
        if hasattr(layer, "lora_A"):
            layer.cast_input_dtype_enabled = transformer.dtype == torch.float16
