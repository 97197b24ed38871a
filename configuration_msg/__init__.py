"""The configuration of MSG. Importing it registers `MSGConfig` with `AutoConfig`."""

from transformers import AutoConfig

from .configuration_msg import ADDITIONS, MSGConfig

AutoConfig.register(MSGConfig.model_type, MSGConfig, exist_ok=True)

__all__ = ["ADDITIONS", "MSGConfig"]
