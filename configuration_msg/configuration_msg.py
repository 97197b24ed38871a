"""The settings of an MSG model."""

import copy
import difflib
import math
from collections.abc import Iterable
from dataclasses import field
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from transformers import AutoConfig, PreTrainedConfig
from transformers.utils import TRANSFORMERS_DYNAMIC_MODULE_NAME, cached_file

VIEWS = ("question", "document")
BACKBONES = ("bart", "t5")
FORMAT_VERSION = 3
# The additions that our recipes make to the paper's model.
ADDITIONS = {
    "word_attention": "dot",
    "word_match": True,
    "span_continuation": True,
    "scale_attentive_hops": True,
    "normalize_sentences": True,
    "word_memory_size": 128,
    "feed_forward_size": 256,
}

# What Transformers needs in `config.json` to load a checkpoint on a machine without this package.
_REMOTE_CODE = {
    "auto_map": {
        "AutoConfig": "configuration_msg.MSGConfig",
        "AutoModel": "modeling_msg.MSGForQuestionSummarization",
        "AutoModelForSeq2SeqLM": "modeling_msg.MSGForQuestionSummarization",
    },
    "custom_pipelines": {
        "question-summarization": {
            "impl": "modeling_msg.QuestionSummarizationPipeline",
            "pt": ["AutoModelForSeq2SeqLM"],
        }
    },
}

# A number's inclusive bounds. An integer that is not listed must be at least 1.
_BOUNDS = {
    "num_hops": (0, math.inf),
    "mar_weight": (0, 1),
    "coverage_weight": (0, math.inf),
    "dropout": (0, 1),
    "label_smoothing": (0, 1),
    "initializer_range": (0, math.inf),
    "word_memory_size": (0, math.inf),
    "feed_forward_size": (0, math.inf),
    "lora_rank": (0, math.inf),
    "lora_encoder_share": (0, 1),
    "min_relevance": (0, 1),
    "min_support": (0, 1),
    "min_familiarity": (0, 1),
}


class MSGConfig(PreTrainedConfig):
    """The settings of `MSGForQuestionSummarization`. The defaults are the paper's model (Section 4.2).

    Args:
        vocab_size: Tokens in the vocabulary.
        embedding_size: Width of a token's embedding.
        encoder_size: Units per direction in the word and sentence BiLSTMs.
        hidden_size: Units in the decoder's LSTM.
        attention_size: Width inside the tanh of Eq. 19, 21 and 23.
        output_size: Width of the answer representation (Eq. 26).
        max_source_tokens: The longest question and document, together, that the model reads at once.
        sentence_pooling: `"co_attention"` (Eq. 1-5), or the `"mean"` of the words.
        num_hops: Hops of inference. With 0 the gate reads the encoder's sentences.
        later_hops: The unit of every hop but the first: `"mar"` (Eq. 9-13) or `"attentive"` (Eq. 6-8).
        mar_weight: Eq. 9's lambda, the share of the question in a MAR score.
        hop_aggregation: `"attention"` (Eq. 17-18), the `"mean"` of the hops, or the `"last"` one.
        sentence_gate: The function of Eq. 23: `"sigmoid"` or `"softmax"`.
        copy_views: Where tokens can be copied from: `"question"`, `"document"`, both or neither.
        coverage: `"multi_view"` (Eq. 33), `"original"` (the document alone, unweighted) or `"none"`.
        coverage_weight: Eq. 34's lambda.
        dropout: Dropout on embeddings, encoder states and decoder states. It replaces a `backbone`'s own.
        label_smoothing: Share of the target spread over the vocabulary. Unlike Trainer's, it keeps the coverage loss.
        initializer_range: Weights start uniform between minus and plus this value.
        word_attention: `"additive"` (Eq. 19, 21) or, as an addition, the cheaper bilinear `"dot"`.
        word_match: Addition: mark the tokens that both the question and the document hold.
        span_continuation: Addition: favour the source position that continues the last tokens written.
        scale_attentive_hops: Addition: multiply Eq. 7's weights by the number of sentences.
        normalize_sentences: Addition: layer-normalise Eq. 18's result.
        word_memory_size: Addition: word attention reads a projection this wide, which in the document includes the
            word's sentence (Eq. 18). With 0 it reads the word states themselves.
        feed_forward_size: Addition: Eq. 26 and 31 also read this many ReLU units, computed from their inputs.
        tie_word_embeddings: Addition: Eq. 27 shares the embeddings. Needs `output_size == embedding_size`.
        backbone: A BART's or T5's Hub id or folder, to stand in place of the LSTMs. It sets the vocabulary, the token
            ids and the embedding, hidden and output sizes. `encoder_size` is half the width of the states MSG reads.
        backbone_revision: Its commit. By default, the one that is current when the config is first made.
        backbone_config: Its own config, kept so that a fully fine-tuned model needs no download.
        lora_rank: Above 0, the backbone is frozen under a LoRA adapter of this rank, and left out of checkpoints.
        lora_encoder_share: The share of the encoder's layers, from the top, that the adapter covers. Without
            `word_match`, those below need no backward pass.
        min_relevance: The pipeline declines a document whose relevance to the question is lower.
        min_support: The pipeline shows only sentences that have this share of their words in the source.
        min_familiarity: The pipeline only quotes from a text that is less like those that the model knows.
        allow_echo: Whether an answer may only say the question again. If not, the pipeline adds a quoted finding.
        sentence_token_id: The token that the tokenizer puts between sentences.
        format_version: The checkpoint's format. One from a later release is refused.
    """

    model_type = "msg"
    keys_to_ignore_at_inference = ["cache", "nll_loss", "coverage_loss"]  # noqa: RUF012

    vocab_size: int = 50_000
    embedding_size: int = 300
    encoder_size: int = 256
    hidden_size: int = 256
    attention_size: int = 256
    output_size: int = 256
    max_source_tokens: int = 2048

    sentence_pooling: Literal["co_attention", "mean"] = "co_attention"
    num_hops: int = 3
    later_hops: Literal["mar", "attentive"] = "mar"
    mar_weight: float = 0.5
    hop_aggregation: Literal["attention", "mean", "last"] = "attention"
    sentence_gate: Literal["sigmoid", "softmax"] = "sigmoid"
    copy_views: list[str] = field(default_factory=lambda: list(VIEWS))
    coverage: Literal["multi_view", "original", "none"] = "multi_view"
    coverage_weight: float = 0.1
    dropout: float = 0.5
    label_smoothing: float = 0.0
    initializer_range: float = 0.05

    word_attention: Literal["additive", "dot"] = "additive"
    word_match: bool = False
    span_continuation: bool = False
    scale_attentive_hops: bool = False
    normalize_sentences: bool = False
    word_memory_size: int = 0
    feed_forward_size: int = 0
    tie_word_embeddings: bool = False

    backbone: str | None = None
    backbone_revision: str | None = None
    backbone_config: dict | None = None
    lora_rank: int = 0
    lora_encoder_share: float = 1.0

    min_relevance: float = 0.0
    min_support: float = 0.0
    min_familiarity: float = 0.0
    allow_echo: bool = True

    bos_token_id: int = 0
    pad_token_id: int = 1
    eos_token_id: int = 2
    sentence_token_id: int = 3
    decoder_start_token_id: int = 0
    is_encoder_decoder: bool = True
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"`format_version` is {self.format_version!r}; this release reads up to {FORMAT_VERSION}. Upgrade it."
            )
        self.format_version = FORMAT_VERSION  # the settings that earlier formats lack are off by default
        if not __name__.startswith(TRANSFORMERS_DYNAMIC_MODULE_NAME):
            # The package is installed, and these keys would only make Transformers ask for trust.
            kwargs = {name: value for name, value in kwargs.items() if name not in _REMOTE_CODE}
        # Any config may carry extra keys, so only those that look like a slip for one of ours are refused.
        for name in kwargs:
            shortened = [setting for setting in _SETTINGS if setting.endswith(f"_{name}")]
            if meant := difflib.get_close_matches(name, _SETTINGS, n=1, cutoff=0.85) or shortened:
                raise ValueError(f"MSGConfig has no setting `{name}`. Did you mean `{meant[0]}`?")
        super().__post_init__(**kwargs)
        if isinstance(self.backbone, str) and self.backbone_config is None:
            self._adopt_backbone(self.backbone)
        self.check()

    def _adopt_backbone(self, name: str) -> None:
        base = AutoConfig.from_pretrained(name, revision=self.backbone_revision, trust_remote_code=False)
        if base.model_type not in BACKBONES:
            raise ValueError(f"`backbone` must be a BART or a T5, and {name} is a {base.model_type} model.")
        if Path(name).is_dir():
            self.backbone = str(Path(name).resolve())
        else:  # the cache keeps each commit's files in a folder of its name
            self.backbone_revision = Path(cached_file(name, "config.json", revision=self.backbone_revision)).parent.name
        self.backbone_config = base.to_diff_dict()
        self.embedding_size = self.hidden_size = self.output_size = base.d_model
        self.vocab_size, self.sentence_token_id = base.vocab_size, base.vocab_size - 1  # no text needs the last id
        self.pad_token_id, self.eos_token_id = base.pad_token_id, base.eos_token_id
        self.bos_token_id = base.bos_token_id if base.model_type == "bart" else base.pad_token_id
        self.decoder_start_token_id = self.bos_token_id
        self.max_source_tokens = min(self.max_source_tokens, getattr(base, "max_position_embeddings", 1024) - 1)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), **copy.deepcopy(_REMOTE_CODE)}

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: the model's `save_pretrained` exports the code."""

    @staticmethod
    def check_names(names: Iterable[str]) -> None:
        """Refuse any name but a setting's. The constructor takes others too, as every config's does."""
        if unknown := set(names) - _SETTINGS.keys():
            raise ValueError(f"MSGConfig has no setting `{min(unknown)}`.")

    def check(self) -> None:
        """Raise a `ValueError` that names the first wrong setting."""
        for name, kind in _SETTINGS.items():
            if expected := self._expectation_missed(name, kind):
                raise ValueError(f"`{name}` must be {expected}, not {getattr(self, name)!r}.")
        if self.tie_word_embeddings and self.output_size != self.embedding_size:
            raise ValueError("`tie_word_embeddings` needs `output_size` to equal `embedding_size`.")
        if bool(self.backbone) != bool(self.backbone_config):
            raise ValueError("`backbone` is chosen when a model is first made, by `from_backbone`.")
        if self.lora_rank and not self.backbone:
            raise ValueError("`lora_rank` needs a `backbone`.")
        if self.tie_word_embeddings and self.backbone:
            raise ValueError("`tie_word_embeddings` is for the LSTMs: a `backbone` has its own head.")
        if self.coverage == "multi_view" and not self.copy_views:
            raise ValueError("`coverage='multi_view'` weighs the `copy_views`, and there are none: choose another.")

    def _expectation_missed(self, name: str, kind: Any) -> str | None:
        value = getattr(self, name)
        if get_origin(kind) is Literal:
            return None if value in get_args(kind) else f"one of {', '.join(map(repr, get_args(kind)))}"
        if kind is bool:
            return None if isinstance(value, bool) else "true or false"
        if isinstance(kind, UnionType):
            return None if isinstance(value, kind) else f"a {get_args(kind)[0].__name__} or None"
        if name == "copy_views":
            valid = isinstance(value, list | tuple) and list(value) == [view for view in VIEWS if view in value]
            return None if valid else f"{list(VIEWS)} or a shorter list in that order"
        low, high = (0, self.vocab_size - 1) if name.endswith("_token_id") else _BOUNDS.get(name, (1, math.inf))
        if isinstance(value, int | kind) and not isinstance(value, bool) and low <= value <= high:
            return None
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        return f"{'an integer' if kind is int else 'a number'} {bounds}"


_SETTINGS = dict(MSGConfig.__annotations__)
