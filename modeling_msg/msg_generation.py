"""`generate()`: our own search where it covers the request, and the stock loops for everything else."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList
from transformers.generation import GenerationMode
from transformers.utils import logging

from .msg_batching import map_batches
from .msg_cache import CACHE_KEY
from .msg_encoder import MSGEncoderOutput
from .msg_mixture import FLOOR, probabilities
from .msg_numbers import SourceNumbers
from .msg_search import COVERED_OPTIONS, search

logger = logging.get_logger(__name__)

_MAY_BE_UNSET = ("max_new_tokens", "min_new_tokens", "bos_token_id")


class MSGGenerationMixin(GenerationMixin):
    # The other modes rewind the cache, which ours cannot do.
    _supported_generation_modes = (
        GenerationMode.GREEDY_SEARCH,
        GenerationMode.SAMPLE,
        GenerationMode.BEAM_SEARCH,
        GenerationMode.BEAM_SAMPLE,
    )

    @torch.no_grad()
    def generate(
        self: Any,
        inputs: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        logits_processor: LogitsProcessorList | None = None,
        *args: Any,
        allow_new_numbers: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Write answers for `tokenizer(questions, documents)`. Takes and returns what `GenerationMixin.generate` does.

        An answer holds no number that its question and document lack, unless `allow_new_numbers` is set. `labels` are
        ignored.
        """
        kwargs.pop("labels", None)
        inputs = kwargs.pop("input_ids", None) if inputs is None else inputs
        mask, encoded = kwargs.pop("attention_mask", None), kwargs.pop("encoder_outputs", None)
        if encoded is None and not _holds_pairs(inputs, self.config.eos_token_id):
            raise ValueError(
                "`generate` needs a question and a document in each row: "
                '`tokenizer(questions, documents, padding=True, return_tensors="pt")`.'
            )
        if not allow_new_numbers and not self.spellings.number_roles.any():
            logger.warning_once(
                "This model cannot tell digits, so it may invent numbers. Call `read_spellings(tokenizer)`."
            )
        options, others = self._prepare_generation_config(generation_config, **kwargs)
        if isinstance(options.eos_token_id, list) and len(options.eos_token_id) == 1:  # as Trainer may leave it
            [options.eos_token_id] = options.eos_token_id
        if options.guidance_scale not in (None, 1):
            raise ValueError("`guidance_scale` needs a model that can write without a source, and MSG cannot.")
        if others.get("synced_gpus") is False:  # as Seq2SeqTrainer always says
            del others["synced_gpus"]
        asks_more = args or logits_processor or any(value is not None for value in others.values())
        if not asks_more and _is_covered(options, self.config.vocab_size):
            if encoded is None:
                return self._search_in_batches(inputs, mask, options, allow_new_numbers)
            return self._search(encoded, options, allow_new_numbers)

        encoded = encoded or self.get_encoder()(inputs, mask)
        processors = LogitsProcessorList(logits_processor or [])
        if not allow_new_numbers:
            processors.append(SourceNumbers(encoded, self.spellings.number_roles, -math.inf, math.log(FLOOR)))
        return super().generate(
            encoded.document_ids if inputs is None else inputs,
            generation_config,
            processors,
            *args,
            encoder_outputs=MSGEncoderOutput(**encoded),  # a copy: it is expanded in place
            **kwargs,
        )

    def _search_in_batches(
        self: Any, inputs: Tensor, mask: Tensor | None, options: GenerationConfig, allow_new_numbers: bool
    ) -> Tensor:
        mask = inputs != self.config.pad_token_id if mask is None else mask

        def answer(rows: list[int]) -> list[Tensor]:
            encoded = self.get_encoder()(inputs[rows], mask[rows], rounded=True)
            return list(self._search(encoded, options, allow_new_numbers).unflatten(0, (len(rows), -1)))

        found = map_batches(answer, mask.sum(dim=1).tolist(), len(inputs), self)
        answers = [sequence for own in found for sequence in own]
        return pad_sequence(answers, batch_first=True, padding_value=options.pad_token_id).to(inputs.device)

    def _search(self: Any, encoded: MSGEncoderOutput, options: GenerationConfig, allow_new_numbers: bool) -> Tensor:
        numbers = None if allow_new_numbers else SourceNumbers(encoded, self.spellings.number_roles, 0.0, FLOOR)
        return search(
            lambda tokens, cache: probabilities(self.step(tokens, cache)), self.start(encoded), options, numbers
        )

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, encoder_outputs: MSGEncoderOutput, use_cache: bool | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        cache = kwargs.get(CACHE_KEY)
        return {
            "decoder_input_ids": input_ids[:, cache.length :] if cache else input_ids,
            "encoder_outputs": encoder_outputs,
            "cache": cache,
            "use_cache": use_cache,
            **{
                name: kwargs.get(name)
                for name in ("decoder_attention_mask", "output_attentions", "output_hidden_states")
            },
        }

    def _update_model_kwargs_for_generation(self, outputs: Any, model_kwargs: dict, *_: Any, **__: Any) -> dict:
        return {**model_kwargs, CACHE_KEY: outputs.cache} if outputs.cache else model_kwargs


def _holds_pairs(inputs: object, end: int) -> bool:
    return isinstance(inputs, Tensor) and inputs.ndim == 2 and bool(((inputs == end).sum(dim=1) >= 2).all())


def _is_covered(options: GenerationConfig, vocab_size: int) -> bool:
    """Whether each option is off, or is one that `search` honours with a value that it can use."""
    defaults = options._get_default_generation_params()
    for name, value in vars(options).items():
        if name.startswith("_") or name == "transformers_version":
            continue
        if name in COVERED_OPTIONS:
            if not isinstance(value, int | float | str) and not (value is None and name in _MAY_BE_UNSET):
                return False
        elif value is not None and not (value == defaults[name] if name in defaults else value is False):
            return False
    new_tokens = options.max_length - 1 if options.max_new_tokens is None else options.max_new_tokens
    return 0 < 2 * options.num_beams <= vocab_size and new_tokens > 0  # or else the stock loop says what is wrong
