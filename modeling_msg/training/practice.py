"""Self-critical training: the model writes a few answers to each question, and learns from which were better.

Likelihood alone never shows it its own mistakes, such as a claim where the study found no effect (Rennie et al., 2017;
Paulus et al., 2018).
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import Seq2SeqTrainer

from ..modeling_msg import MSGForQuestionSummarization
from ..msg_cache import MSGCache
from ..msg_encoder import MSGEncoderOutput
from ..msg_loss import IGNORED_LABEL
from ..msg_mixture import FLOOR, probabilities, view_log_likelihoods
from ..msg_search import ban_repeats
from ..msg_terms import Lexicon
from .rewards import Rewards

_ATTEMPTS = 4
_CHOICES, _TEMPERATURE = 8, 0.6  # near to what a search would write
_REWARD_SCALE = 0.1  # about the spread of one question's rewards
_REFERENCE_WEIGHT = 0.15  # the usual loss; with less of it, ROUGE rises and the grammar decays
_EXTRA_TOKENS = 32  # an attempt may be this much longer than the longest reference
_ENOUGH_ENDED = 0.85  # the last few are cut short: waiting for them would double the cost


class PracticeTrainer(Seq2SeqTrainer):
    """Its batches also hold the `records` that they were made from."""

    def __init__(self, rewards: Rewards, no_repeat_ngram_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rewards, self.lexicon = rewards, Lexicon(self.processing_class)
        self.no_repeat_ngram_size = no_repeat_ngram_size

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        records, bare = inputs.pop("records"), self.model
        if not model.training:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        with self.accelerator.autocast():
            encoded = bare.get_encoder()(inputs.pop("input_ids"), rounded=True)
            reference_loss = model(encoder_outputs=encoded, **inputs).loss.mean()
            # Out of training mode, a backbone writes with its adapter merged and its weights packed.
            attempts = _write(
                bare.eval(), encoded, inputs["labels"].shape[1] + _EXTRA_TOKENS, self.no_repeat_ngram_size
            )
            bare.train()
            step = bare.step(bare.prepare_decoder_input_ids_from_labels(attempts), _start(bare, encoded))
            written = attempts != IGNORED_LABEL
            by_document = (len(records), -1)
            likelihoods = view_log_likelihoods(step, attempts.view(by_document), written.view(by_document))

        texts = self.processing_class.batch_decode(attempts.where(written, 0).tolist(), skip_special_tokens=True)
        groups = [texts[start : start + _ATTEMPTS] for start in range(0, len(texts), _ATTEMPTS)]
        rewards = torch.tensor([self.rewards(*pair, self.lexicon) for pair in zip(groups, records, strict=True)])
        advantages = (rewards - rewards.mean(dim=1, keepdim=True)).to(attempts.device) / _REWARD_SCALE
        weighted = advantages.view(-1, 1).expand_as(attempts)[written] * likelihoods.logsumexp(dim=-1)
        return _REFERENCE_WEIGHT * reference_loss - weighted.mean()


def _start(model: MSGForQuestionSummarization, encoded: MSGEncoderOutput) -> MSGCache:
    cache = model.start(encoded)
    cache.reorder_cache(torch.arange(len(encoded.summary)).repeat_interleave(_ATTEMPTS))
    return cache


@torch.no_grad()
def _write(model: MSGForQuestionSummarization, encoded: MSGEncoderOutput, max_length: int, no_repeat: int) -> Tensor:
    """Sampled answers as labels, (batch * attempts, step). Unlike the stock loop's, they share their document."""
    cache, end = _start(model, encoded), model.config.eos_token_id
    sequences = encoded.document_ids.new_full(
        (len(encoded.summary) * _ATTEMPTS, 1), model.config.decoder_start_token_id
    )
    while sequences.shape[1] <= max_length and (sequences == end).any(dim=1).float().mean() < _ENOUGH_ENDED:
        scores = probabilities(model.step(sequences[:, -1:], cache)).flatten(0, 1)
        ban_repeats(scores, sequences, no_repeat)
        scores, tokens = scores.topk(_CHOICES)
        sequences = torch.cat([sequences, tokens.gather(1, (scores ** (1 / _TEMPERATURE) + FLOOR).multinomial(1))], 1)
    ends = sequences[:, 1:] == end
    return sequences[:, 1:].where(ends.cumsum(dim=1) == ends, IGNORED_LABEL)
