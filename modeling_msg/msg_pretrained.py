"""A pretrained BART or T5 as the text backbone, whole or under a LoRA adapter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    AttentionInterface,
    AttentionMaskInterface,
    AutoConfig,
    AutoModelForSeq2SeqLM,
    DynamicCache,
    EncoderDecoderCache,
)
from transformers.generation.utils import ALL_CACHE_NAMES
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from configuration_msg import ADDITIONS, MSGConfig

from .msg_backbone import TokenStates
from .msg_kernels import Dropout
from .msg_projection import Projection, readied_copy
from .msg_source import Source, left_aligned, pad

# What suits a pretrained backbone: MSG's own modules stay small beside it.
BACKBONE_SETTINGS = {
    **ADDITIONS,
    "feed_forward_size": 0,
    "encoder_size": 128,
    "attention_size": 64,
    "coverage": "none",
    "dropout": 0.1,
}

_ATTENTION = "msg_beams"


def _attend(module: nn.Module, query: Tensor, key: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, None]:
    """The stock attention, but a document's beams all query its one copy of the keys and values."""
    rows, _, steps, _ = query.shape
    if rows != len(key):
        query = query.unflatten(0, (len(key), -1)).transpose(1, 2).flatten(2, 3)
        kwargs.pop("position_bias", None)  # T5's is zero across texts
    attended, _ = sdpa_attention_forward(module, query, key, *args, **kwargs)
    return attended.reshape(rows, steps, *attended.shape[2:]), None


AttentionInterface.register(_ATTENTION, _attend)
AttentionMaskInterface.register(_ATTENTION, sdpa_mask)


@dataclass
class TransformerCache:
    """The decoder's keys and values: its own for each row, and the source's once for each document."""

    decoder: nn.Module
    memory: Tensor  # (batch, token, model size)
    memory_mask: Tensor  # (batch, 1, 1, token)
    past: EncoderDecoderCache

    def select(self, rows: Tensor) -> "TransformerCache":
        self.past.self_attention_cache.reorder_cache(rows)
        return self

    def keep_documents(self, documents: Tensor) -> "TransformerCache":
        self.past.cross_attention_cache.reorder_cache(documents)
        return replace(self, memory=self.memory[documents], memory_mask=self.memory_mask[documents])


class PretrainedBackbone(nn.Module):
    """It reads the question and the document as one text, and hands MSG a narrower projection of its states."""

    def __init__(self, config: MSGConfig) -> None:
        super().__init__()
        self.settings, self.width = config, 2 * config.encoder_size
        architecture = AutoConfig.for_model(**{**(config.backbone_config or {}), "dtype": torch.get_default_dtype()})
        self.transformer = AutoModelForSeq2SeqLM.from_config(architecture, attn_implementation=_ATTENTION)
        # Transformers looks for ties one level down. An adapter's checkpoint holds none of these weights.
        ties = {} if config.lora_rank else self.transformer.all_tied_weights_keys
        self.all_tied_weights_keys = {f"transformer.{one}": f"transformer.{other}" for one, other in ties.items()}
        self.narrow = nn.Linear(config.hidden_size, self.width)
        self.dropout = Dropout(config.dropout)
        # BART's texts open with `<s>`, and its decoder has seen one more token before that.
        is_bart = architecture.model_type == "bart"
        self.source_prefix = [architecture.bos_token_id] if is_bart else []
        self.answer_prefix = [architecture.decoder_start_token_id] if is_bart else []
        self.output_scale = config.hidden_size**-0.5 if getattr(architecture, "scale_decoder_outputs", False) else 1.0

    @property
    def embeddings(self) -> nn.Embedding:
        return self.transformer.get_input_embeddings()

    @property
    def head(self) -> nn.Linear:
        return self.transformer.get_output_embeddings()

    def encode(self, source: Source, marks: Tensor | None) -> TokenStates:
        prefix = source.question_ids.new_tensor(self.source_prefix).expand(len(source.question_ids), -1)
        real = torch.cat([torch.ones_like(prefix, dtype=torch.bool), source.question_mask, source.document_mask], 1)
        widths, encoder = (
            [part.shape[1] for part in (prefix, source.question_ids, source.document_ids)],
            self.transformer.get_encoder(),
        )
        embedded = encoder.embed_tokens(torch.cat([prefix, source.question_ids, source.document_ids], dim=1))
        if marks is not None:
            asked, told = marks.tensor_split([int(source.question_mask.sum())])
            marks = torch.cat([pad(asked, source.question_mask), pad(told, source.document_mask)], dim=1)
            embedded = embedded + functional.pad(marks, (0, 0, widths[0], 0))
        mask = left_aligned(real)  # positions must not count the padding between the two texts
        memory = encoder(inputs_embeds=pad(embedded[real], mask), attention_mask=mask).last_hidden_state
        _, question, document = pad(self.narrow(self.dropout(memory[mask])), real).split(widths, dim=1)
        return TokenStates(question, document, memory, mask)

    def start(self, encoded: Any) -> TransformerCache:
        decoder = self.transformer.get_decoder()
        return TransformerCache(
            decoder if self.training or torch.is_grad_enabled() else readied_copy(decoder),
            encoded.memory,
            encoded.memory_mask[:, None, None],
            EncoderDecoderCache(DynamicCache(), DynamicCache()),
        )

    def decode(self, tokens: Tensor, cache: TransformerCache) -> tuple[Tensor, TransformerCache]:
        """(row, step) -> s_t as (row, step, model size). The cache is advanced in place."""
        steps, written = tokens.shape[1], cache.past.get_seq_length()
        if not written:
            tokens = torch.cat([tokens.new_tensor(self.answer_prefix).expand(len(tokens), -1), tokens], dim=1)
        if written + tokens.shape[1] > (limit := getattr(self.transformer.config, "max_position_embeddings", 2**31)):
            raise ValueError(f"An answer is longer than the {limit} tokens that {self.settings.backbone} can write.")
        recomputed = self.training and self.transformer.is_gradient_checkpointing
        states = cache.decoder(
            input_ids=tokens,
            encoder_hidden_states=cache.memory,
            encoder_attention_mask=cache.memory_mask,
            use_cache=not recomputed,
            **{ALL_CACHE_NAMES[0]: None if recomputed else cache.past},
        ).last_hidden_state
        return states[:, -steps:], cache

    def vocabulary_head(self) -> Callable[[Tensor], Tensor]:
        """The backbone's own, but for the id that MSG uses as its sentence marker."""
        bias = self.head.weight.new_zeros(len(self.head.weight))
        bias[self.settings.sentence_token_id] = -1e4
        head = Projection([self.head.weight], [bias + getattr(self.transformer, "final_logits_bias", bias[None])[0]])
        return lambda answer_states: head(self.output_scale * answer_states)

    def add_adapter(self) -> None:
        try:
            from peft import LoraConfig, inject_adapter_in_model
        except ImportError:
            raise ImportError(
                'This model has a LoRA adapter, which needs peft: pip install "msg-transformers[backbone]"'
            ) from None
        rank = self.settings.lora_rank
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"), self.transformer)

    def base_weights(self) -> dict[str, Tensor]:
        """What the base's own checkpoint holds, under the names that it has here."""
        return {
            name: weight for name, weight in self.transformer.state_dict(keep_vars=True).items() if "lora_" not in name
        }

    def load_base(self, folder: str | None = None, **loading_options: Any) -> None:
        """Fetch the pretrained weights, or read them from `folder`. Under an adapter they stay frozen."""
        name, revision, like = self.settings.backbone, self.settings.backbone_revision, self.narrow.weight
        try:
            base = AutoModelForSeq2SeqLM.from_pretrained(
                folder or name, revision=revision, dtype=like.dtype, **loading_options
            )
        except OSError as error:
            raise OSError(
                f"This model needs the weights of {name}, which could not be fetched. Go online once, or download "
                f"revision {revision or 'main'} of it and load this model with `base_folder=FOLDER`."
            ) from error
        # Assigned and not copied, so that just those weights are tied which the base ties.
        weights = base.to(like.device).state_dict(keep_vars=True)
        own = {key: weights[key.replace(".base_layer", "")] for key in self.base_weights()}
        self.transformer.load_state_dict(own, strict=False, assign=True)
        for key, weight in self.transformer.named_parameters():
            weight.requires_grad_(not self.settings.lora_rank or "lora_" in key)
