"""MSG as a Transformers model: Deng, Zhang and Lam, "Multi-hop Inference for Question-driven Summarization", 2020."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from configuration_msg import MSGConfig

from .msg_backbone import LSTMBackbone
from .msg_cache import MSGCache
from .msg_decoder import GatedSelectiveGenerator, Step
from .msg_encoder import CoAttention, MeanPooling, MSGEncoder, MSGEncoderOutput, WordMatch
from .msg_export import HUB_OPTIONS, read_card, write_card, write_code
from .msg_generation import MSGGenerationMixin
from .msg_lora import BASE_WEIGHT, add_lora
from .msg_loss import IGNORED_LABEL, msg_loss
from .msg_markers import Unmarked
from .msg_memory import prepare_for_changing_shapes
from .msg_mixture import log_probabilities
from .msg_pipeline import QuestionSummarizationPipeline  # noqa: F401  (remote code fetches what this file imports)
from .msg_pretrained import BACKBONE_SETTINGS, PretrainedBackbone
from .msg_reasoning import MultiHopInference
from .msg_vocabulary import Spellings


@dataclass
class MSGOutput(ModelOutput):
    """What `MSGForQuestionSummarization.forward` returns. Words are counted without sentence markers.

    Args:
        loss: Eq. 34, with `labels`.
        logits: The log-probabilities of Eq. 32, (batch, step, vocabulary).
        cache: The decoder's state, with `use_cache=True`.
        nll_loss: Eq. 34's first term.
        coverage_loss: Eq. 33.
        hop_weights: Eq. 7 and 13, (batch, hop, sentence). This and the next four need `output_attentions=True`.
        sentence_gates: Eq. 23, (batch, step, sentence).
        question_attention: Eq. 20, (batch, step, question word).
        document_attention: Eq. 24, (batch, step, document word).
        view_weights: Eq. 31, (batch, step, view): the vocabulary, then `config.copy_views`.
        decoder_hidden_states: One (batch, step, hidden size) tensor, with `output_hidden_states=True`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    cache: MSGCache | None = None
    nll_loss: Tensor | None = None
    coverage_loss: Tensor | None = None
    hop_weights: Tensor | None = None
    sentence_gates: Tensor | None = None
    question_attention: Tensor | None = None
    document_attention: Tensor | None = None
    view_weights: Tensor | None = None
    decoder_hidden_states: tuple[Tensor] | None = None

    # The stock loops read these two under `output_attentions=True`.
    decoder_attentions = None

    @property
    def cross_attentions(self) -> tuple[Tensor, ...]:
        """The question's attention and the document's, each as a layer with one head."""
        return tuple(view[:, None] for view in (self.question_attention, self.document_attention) if view is not None)


class MSGForQuestionSummarization(PreTrainedModel, MSGGenerationMixin):
    """The Multi-hop Selective Generator. It reads `tokenizer(questions, documents)` and writes answers."""

    config: MSGConfig
    config_class = MSGConfig
    base_model_prefix = "msg"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _no_split_modules = ["MSGForQuestionSummarization"]  # noqa: RUF012
    _card: str | None = None  # the model card that came with the weights
    _tied_weights_keys = {"backbone.head.weight": "backbone.embeddings.weight"}  # noqa: RUF012

    def __init__(self, config: MSGConfig) -> None:
        config.check()  # `from_pretrained` sets its overrides after the config's own check
        super().__init__(config)
        self.spellings = Spellings(config.vocab_size)
        self.word_match = WordMatch(config.embedding_size) if config.word_match else None
        backbone: Any = PretrainedBackbone(config) if config.backbone else LSTMBackbone(config)
        self.backbone = backbone
        width = self.backbone.width
        self.pooling = CoAttention(width) if config.sentence_pooling == "co_attention" else MeanPooling()
        self.inference = MultiHopInference(config, width)
        self.generator = GatedSelectiveGenerator(config, width)
        self.generation_config.update(min_length=2, max_length=192, no_repeat_ngram_size=3)
        self.post_init()
        if config.lora_rank:
            add_lora(backbone.transformer, config)
            self._keys_to_ignore_on_save = set(backbone.base_weights())
            self._keys_to_ignore_on_load_missing = {BASE_WEIGHT.pattern}
        prepare_for_changing_shapes()

    @classmethod
    def from_backbone(cls, name: str | os.PathLike, **settings: Any) -> "MSGForQuestionSummarization":
        """A model to fine-tune, on a pretrained BART or T5. It starts out predicting nearly as the backbone does.

        `settings` are `MSGConfig`'s, such as `lora_rank=16`. `backbone_tokenizer(model.config)` gives the tokenizer.
        """
        MSGConfig.check_names(settings)  # a `token` must not end up in config.json
        model = cls(MSGConfig(**{**BACKBONE_SETTINGS, **settings, "backbone": os.fspath(name)}))
        model.backbone.load_base()
        model.backbone.keep_own_head()
        model.read_spellings(AutoTokenizer.from_pretrained(name, revision=model.config.backbone_revision))
        model.generator.defer_to_backbone()
        if model.word_match:
            nn.init.zeros_(model.word_match.vector)
        return model.eval()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Spellings):
            module.reset_parameters()
        elif isinstance(module, nn.LayerNorm):
            init.ones_(module.weight)
            init.zeros_(module.bias)
        else:
            for parameter in module.parameters(recurse=False):
                init.uniform_(parameter, -self.config.initializer_range, self.config.initializer_range)

    def read_spellings(self, tokenizer: PreTrainedTokenizerBase) -> None:
        """Learn which tokens differ only in case, and which are digits. A new model or new tokens need this."""
        self.spellings.read(tokenizer)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        labels: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: MSGEncoderOutput | None = None,
        cache: MSGCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_logits: bool = True,
        num_items_in_batch: Tensor | int | None = None,
    ) -> MSGOutput:
        """Score `labels`, or the token after each of `decoder_input_ids`.

        `return_logits=False` leaves out the dense log-probabilities, which the loss does not need. A `cache` is
        advanced in place. `num_items_in_batch` is the number of labels in an accumulated update.
        """
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError(
                    "`forward` needs `labels` or `decoder_input_ids`. To write an answer, call `generate`."
                )
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        if decoder_attention_mask is not None and (decoder_attention_mask.long().diff(dim=1) > 0).any():
            raise ValueError("`decoder_attention_mask` can only mark padding on the right.")
        if encoder_outputs is None:
            encoder_outputs = self.get_encoder()(input_ids, attention_mask)
        cache = cache or self.start(encoder_outputs)
        device = encoder_outputs.summary.device  # a replica under DataParallel has no `self.device`
        tokens, labels = decoder_input_ids.to(device), None if labels is None else labels.to(device)
        unmarked = None
        if self.config.backbone and (tokens == self.config.sentence_token_id).any():
            unmarked = Unmarked(tokens, self.config.sentence_token_id)
            if labels is not None and num_items_in_batch is None:  # markers count, as they do for Trainer
                num_items_in_batch = (labels != IGNORED_LABEL).sum()
            tokens, labels = (
                unmarked.inputs(self.config.pad_token_id),
                None if labels is None else unmarked.labels(labels),
            )
        step = self.step(tokens, cache)
        restore = unmarked.restore if unmarked else lambda by_step: by_step

        outputs: dict[str, Any] = {"cache": cache if use_cache else None}
        if labels is not None:
            loss = msg_loss(step, labels, self.config, num_items_in_batch)
            outputs.update(loss=loss.total, nll_loss=loss.nll, coverage_loss=loss.coverage)
        if return_logits:
            outputs.update(logits=(unmarked.restore_logits if unmarked else restore)(log_probabilities(step)))
        if self.config.output_attentions if output_attentions is None else output_attentions:
            outputs.update(
                hop_weights=encoder_outputs.hop_weights,
                sentence_gates=restore(step.log_gates.exp()),
                question_attention=restore(step.question_attention),
                document_attention=restore(step.document_attention),
                view_weights=restore(step.log_view_weights.exp()),
            )
        if self.config.output_hidden_states if output_hidden_states is None else output_hidden_states:
            outputs.update(decoder_hidden_states=(restore(step.decoder_states),))
        return MSGOutput(**outputs)

    def start(self, encoded: MSGEncoderOutput) -> MSGCache:
        """The decoder before its first token."""
        return self.generator.start(encoded, self.backbone, self.spellings.folded_ids)

    def step(self, tokens: Tensor, cache: MSGCache) -> Step:
        """Advance the decoder over (row, step) tokens. Training and every search go through here."""
        states, cache.backbone = self.backbone.decode(tokens, cache.backbone)
        return self.generator(states, self.spellings.folded_ids[tokens], cache)

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = functional.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.where(shifted != IGNORED_LABEL, self.config.pad_token_id)

    def get_encoder(self, modality: str | None = None) -> MSGEncoder:
        return MSGEncoder(self.config, self.spellings, self.word_match, self.backbone, self.pooling, self.inference)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.backbone.embeddings

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.backbone.embeddings = value

    def get_output_embeddings(self) -> nn.Linear:
        return self.backbone.head

    def set_output_embeddings(self, new_embeddings: nn.Linear) -> None:
        self.backbone.head = new_embeddings

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        if self.config.backbone:
            raise ValueError("A pretrained backbone keeps its vocabulary, so its embeddings cannot be resized.")
        embeddings = super().resize_token_embeddings(*args, **kwargs)
        self.spellings.resize(self.config.vocab_size)
        return embeddings

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike | None, *args: Any, **kwargs: Any) -> Any:
        """As the stock method, but in float32 unless `dtype` names a type: half precision stalls fine-tuning."""
        if kwargs.get("dtype") in (None, "auto") and kwargs.get("torch_dtype") in (None, "auto"):
            kwargs["dtype"] = torch.float32
        base_folder = kwargs.pop("base_folder", None)  # a copy of an adapter's base; the config keeps the base's name
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model._card = read_card(pretrained_model_name_or_path, kwargs)
        if model.config.lora_rank:
            model.backbone.load_base(base_folder, **{name: kwargs[name] for name in HUB_OPTIONS if name in kwargs})
        if model.config.backbone:
            model.backbone.keep_own_head()
        return loaded

    def save_pretrained(
        self, save_directory: str | os.PathLike, is_main_process: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        """As the stock method, plus the code and a card, so that the folder loads without this package."""
        super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        if is_main_process:
            self._complete_repository(save_directory)

    def _upload_modified_files(self, working_dir: str | os.PathLike, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        # Both stock ways to push write a card of their own just before they come here.
        self._complete_repository(working_dir, repo_id)
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)

    def _complete_repository(self, folder: str | os.PathLike, repo_id: str | None = None) -> None:
        write_code(Path(folder))
        write_card(Path(folder), self, self._card, repo_id)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: `save_pretrained` always exports the code, and the stock export cannot."""
