"""A pretrained BART or T5 as the text backbone, whole or under a LoRA adapter."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModelForSeq2SeqLM, DynamicCache, EncoderDecoderCache, PreTrainedConfig

from configuration_msg import ADDITIONS, MSGConfig

from .msg_backbone import TokenPrior, TokenStates
from .msg_cache import CACHE_KEY
from .msg_kernels import Dropout, chunk_length
from .msg_lora import BASE_WEIGHT
from .msg_precision import autocast_input
from .msg_projection import ReadiedCopies
from .msg_shared_attention import ATTENTION
from .msg_source import Source, left_aligned, pad, round_up

# What suits a pretrained backbone: MSG's own modules stay small beside it.
BACKBONE_SETTINGS = {
    **ADDITIONS,
    "feed_forward_size": 0,
    "encoder_size": 128,
    "attention_size": 64,
    "coverage": "none",
    "dropout": 0.1,
}

_ENCODED_TOKENS = 2000  # more at once would fall out of a CPU's cache


def architecture_of(config: MSGConfig) -> PreTrainedConfig:
    """The backbone's config, under MSG's dropout. BART's within attention and activations would halve a CPU's speed."""
    base = AutoConfig.for_model(**{**(config.backbone_config or {}), "dtype": torch.get_default_dtype()})
    if base.model_type == "bart":
        base.update({"dropout": config.dropout, "attention_dropout": 0.0, "activation_dropout": 0.0})
    else:
        base.dropout_rate = config.dropout
        base.dense_act_fn = base.dense_act_fn.replace("gelu_new", "gelu_pytorch_tanh")  # the same, in one operation
    return base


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

    cpu_batch_tokens = 8000  # flan-t5-base keeps 37 kB of keys and values for each, in bfloat16
    fills_threads = True

    def __init__(self, config: MSGConfig) -> None:
        super().__init__()
        self.settings, self.width = config, 2 * config.encoder_size
        self._readied = ReadiedCopies()
        architecture = architecture_of(config)
        self.transformer = AutoModelForSeq2SeqLM.from_config(architecture, attn_implementation=ATTENTION)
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
        widths = [part.shape[1] for part in (prefix, source.question_ids, source.document_ids)]
        embedded = self.transformer.get_encoder().embed_tokens(
            torch.cat([prefix, source.question_ids, source.document_ids], dim=1)
        )
        if marks is not None:
            asked, told = marks.tensor_split([int(source.question_mask.sum())])
            marks = torch.cat([pad(asked, source.question_mask), pad(told, source.document_mask)], dim=1)
            embedded = embedded + functional.pad(marks, (0, 0, widths[0], 0)).to(embedded.dtype)
        mask = left_aligned(real)  # positions must not count the padding between the two texts
        memory = self._run_encoder(pad(embedded[real], mask), mask)
        _, question, document = pad(self.narrow(self.dropout(memory[mask])), real).split(widths, dim=1)
        return TokenStates(question, document, memory, mask)

    def _run_encoder(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """A CPU that is answering takes a few rows at a time, each few without the padding that they share."""
        encoder = self._ready(self.transformer.get_encoder())
        width = mask.shape[1]
        rows = len(mask) if self.training else chunk_length(width, _ENCODED_TOKENS, mask.device)
        states = []
        for part, real in zip(embedded.split(rows), mask.split(rows), strict=True):
            used = round_up(int(real.sum(dim=1).max()), 16)
            own = encoder(inputs_embeds=part[:, :used], attention_mask=real[:, :used]).last_hidden_state
            states.append(functional.pad(own, (0, 0, 0, width - own.shape[1])))
        return torch.cat(states)

    def reusing_weights(self) -> AbstractContextManager:
        return self._readied.kept()

    def _ready(self, part: nn.Module) -> Any:
        return part if self.training or torch.is_grad_enabled() else self._readied(part, self.narrow.weight.device.type)

    def start(self, encoded: Any) -> TransformerCache:
        return TransformerCache(
            self._ready(self.transformer.get_decoder()),
            autocast_input(encoded.memory),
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
        recomputed = self.training and cache.decoder.gradient_checkpointing
        states = cache.decoder(
            input_ids=tokens,
            encoder_hidden_states=cache.memory,
            encoder_attention_mask=cache.memory_mask,
            use_cache=not recomputed,
            **{CACHE_KEY: None if recomputed else cache.past},
        ).last_hidden_state
        return states[:, -steps:], cache

    def vocabulary_head(self) -> Callable[[Tensor], Tensor]:
        head, bias = self._ready(self.head), autocast_input(self._head_bias())
        return lambda answer_states: head(self.output_scale * answer_states).add_(bias)

    def priors(self, encoded: Any) -> list[TokenPrior]:
        bias = self._head_bias()
        return [self._prior(ids, bias) for ids in (encoded.question_ids, encoded.document_ids)]

    def _prior(self, ids: Tensor, bias: Tensor) -> TokenPrior:
        """The head's rows for a text's (batch, word) tokens. A token's places share its probability equally."""
        places = ids.new_zeros(len(ids), len(self.head.weight)).scatter_add_(1, ids, torch.ones_like(ids))
        offsets = bias[ids].float() - places.gather(1, ids).log()
        rows = functional.embedding(ids, self.head.weight)
        return TokenPrior(autocast_input(self.output_scale * rows), offsets[:, None])

    def _head_bias(self) -> Tensor:
        """The backbone's own, but for the id that MSG uses as its sentence marker."""
        bias = self.head.weight.new_zeros(len(self.head.weight))
        bias[self.settings.sentence_token_id] = -1e4
        return bias + getattr(self.transformer, "final_logits_bias", bias[None])[0]

    def base_weights(self) -> dict[str, Tensor]:
        """What the base's own checkpoint holds, under the names that it has in the whole model."""
        weights = self.state_dict(prefix="backbone.", keep_vars=True)
        return {name: weight for name, weight in weights.items() if BASE_WEIGHT.match(name)}

    def keep_own_head(self) -> None:
        """Every T5's config claims a tied head. `tie_weights` must not overwrite one that was loaded apart."""
        if self.head.weight is not self.embeddings.weight:
            ties = self.transformer._tied_weights_keys
            self.transformer._tied_weights_keys = {name: ties[name] for name in ties.keys() - {"lm_head.weight"}}
            self.transformer.all_tied_weights_keys.pop("lm_head.weight", None)

    def load_base(self, folder: str | None = None, **loading_options: Any) -> None:
        """Fetch the pretrained weights, or read them from `folder`. Under an adapter they stay frozen."""
        name, revision, like = self.settings.backbone, self.settings.backbone_revision, self.narrow.weight
        (stock_logger := logging.getLogger("transformers.modeling_utils")).addFilter(_is_not_about_ties)
        try:
            base = AutoModelForSeq2SeqLM.from_pretrained(
                folder or name, revision=revision, dtype=like.dtype, **loading_options
            )
        except OSError as error:
            raise OSError(
                f"This model needs the weights of {name}, which could not be fetched. Go online once, or download "
                f"revision {revision or 'main'} of it and load this model with `base_folder=FOLDER`."
            ) from error
        finally:
            stock_logger.removeFilter(_is_not_about_ties)
        # Assigned and not copied, so that just those weights are tied which the base ties.
        weights = base.to(like.device).state_dict(keep_vars=True)
        keys = (key.removeprefix("backbone.transformer.") for key in self.base_weights())
        own = {key: weights[key.replace(".base_layer", "")] for key in keys}
        self.transformer.load_state_dict(own, strict=False, assign=True)
        for weight in self.base_weights().values():
            weight.requires_grad_(not self.settings.lora_rank)


def _is_not_about_ties(record: logging.LogRecord) -> bool:
    """Transformers rightly leaves Flan-T5's head untied, and then asks for a change to a config that is not ours."""
    return "we will NOT tie them" not in record.getMessage()
