"""MSG for Transformers. Importing this package registers the Auto classes and the `question-summarization` task.

This file never travels to the Hub, where `config.json` does the same job.
"""

from pathlib import Path

from transformers import AutoModel, AutoModelForSeq2SeqLM
from transformers.pipelines import PIPELINE_REGISTRY

from configuration_msg import MSGConfig

from .data.backbone_tokenizer import backbone_tokenizer
from .data.tokenizer import train_tokenizer
from .modeling_msg import MSGForQuestionSummarization, MSGOutput
from .msg_limits import UnusableInputError
from .msg_pipeline import TASK, QuestionSummarizationPipeline

PRETRAINED = str(Path(__file__).parent / "pretrained")
PRETRAINED_BACKBONE = str(Path(__file__).parent / "pretrained_backbone")  # an adapter: it needs peft and its base

AutoModel.register(MSGConfig, MSGForQuestionSummarization, exist_ok=True)
AutoModelForSeq2SeqLM.register(MSGConfig, MSGForQuestionSummarization, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(TASK, QuestionSummarizationPipeline, pt_model=AutoModelForSeq2SeqLM, type="text")

__all__ = [
    "PRETRAINED",
    "PRETRAINED_BACKBONE",
    "MSGForQuestionSummarization",
    "MSGOutput",
    "QuestionSummarizationPipeline",
    "UnusableInputError",
    "backbone_tokenizer",
    "train_tokenizer",
]
