"""Batched greedy and beam search over the three-view distribution. It returns what the stock loops return.

It is faster because beams share their document's states, finished documents leave the batch, and the mixture is never
turned into logarithms or sorted whole.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import GenerationConfig

from .msg_cache import DecoderCache
from .msg_numbers import SourceNumbers

# The options of GenerationConfig that this search honours.
COVERED_OPTIONS = frozenset(
    {
        *("max_length", "max_new_tokens", "min_length", "min_new_tokens"),
        *("num_beams", "num_return_sequences", "length_penalty", "early_stopping", "no_repeat_ngram_size"),
        *("bos_token_id", "decoder_start_token_id", "eos_token_id", "pad_token_id"),
    }
)


@dataclass
class _Finished:
    """Each document's best finished answers so far, best first."""

    sequences: Tensor  # (batch, beam, max length)
    scores: Tensor  # (batch, beam), -inf in an empty place
    lengths: Tensor  # (batch, beam)

    def offer(self, documents: Tensor, sequences: Tensor, scores: Tensor) -> Tensor:
        """Keep whichever of these documents' candidates beat those held. Returns each document's worst score held."""
        length = sequences.shape[2]
        offered = self.sequences[documents].repeat(1, 2, 1)
        offered[:, scores.shape[1] :, :length] = sequences
        lengths = torch.cat([self.lengths[documents], torch.full_like(scores, length, dtype=torch.long)], dim=1)
        best, chosen = torch.cat([self.scores[documents], scores], dim=1).sort(dim=1, descending=True, stable=True)
        best, chosen = best[:, : scores.shape[1]], chosen[:, : scores.shape[1]]
        self.sequences[documents] = offered.take_along_dim(chosen[..., None], dim=1)
        self.scores[documents], self.lengths[documents] = best, lengths.gather(1, chosen)
        return best[:, -1]


def search(
    next_probabilities: Callable[[Tensor, DecoderCache], Tensor],
    cache: DecoderCache,
    options: GenerationConfig,
    numbers: SourceNumbers | None,
) -> Tensor:
    """-> (batch * num_return_sequences, length), each row starting with the decoder's start token."""
    beams, end = options.num_beams, options.eos_token_id
    max_length = options.max_length if options.max_new_tokens is None else options.max_new_tokens + 1
    min_length = options.min_length if options.min_new_tokens is None else options.min_new_tokens + 1
    early_stopping = True if beams == 1 else options.early_stopping  # which makes one beam a greedy search
    batch, device = len(cache.document.ids), cache.document.ids.device
    # Asking which documents are done makes a GPU wait, so there it is asked less often.
    ask_every = 1 if device.type == "cpu" else 16

    finished = _Finished(
        sequences=torch.full((batch, beams, max_length), options.pad_token_id, device=device),
        scores=torch.full((batch, beams), -math.inf, device=device),
        lengths=torch.ones(batch, beams, dtype=torch.long, device=device),
    )
    documents = torch.arange(batch, device=device)
    done = torch.zeros(batch, dtype=torch.bool, device=device)
    sequences = torch.full((batch, 1), options.decoder_start_token_id, device=device)  # (row, length)
    scores = torch.zeros(batch, 1, device=device)  # (document, beam): one beam until the first step

    for length in range(1, max_length):
        probabilities = next_probabilities(sequences[:, -1:], cache).flatten(0, 1)
        ban_repeats(probabilities, sequences, options.no_repeat_ngram_size)
        if length < min_length:
            probabilities[:, end] = 0
        if numbers:
            numbers.apply(sequences, probabilities)

        last = length + 1 == max_length
        may_end = length >= min_length or last
        # Up to `beams` of the candidates can end here, and as many must go on.
        scores, rows, tokens = _best_continuations(probabilities, scores, 2 * beams if may_end else beams)
        if may_end:
            ends = (tokens == end) | last
            candidates = torch.cat([sequences[rows[:, :beams]], tokens[:, :beams, None]], dim=2)
            final = (scores / length**options.length_penalty).where(ends & ~done[:, None], -math.inf)
            worst = finished.offer(documents, candidates, final[:, :beams])
            scores, going_on = scores.where(~ends, -math.inf).topk(beams)
            rows, tokens = rows.gather(1, going_on), tokens.gather(1, going_on)

            hoped_length = max_length - 1 if early_stopping == "never" and options.length_penalty > 0 else length
            best_hope = scores[:, 0] / hoped_length**options.length_penalty
            done |= worst > -math.inf if early_stopping is True else best_hope <= worst
            if length % ask_every == 0 and (left := len(done) - int(done.sum())) <= 0.8 * len(done):
                if not left:
                    break
                kept = (~done).nonzero()[:, 0]
                documents, done, scores, rows, tokens = (part[kept] for part in (documents, done, scores, rows, tokens))
                cache.keep_documents(kept)
                if numbers:
                    numbers.keep_documents(kept)
        cache.reorder_cache(rows.flatten())
        sequences = torch.cat([sequences.index_select(0, rows.flatten()), tokens.view(-1, 1)], dim=1)

    lengths = finished.lengths[:, : options.num_return_sequences].reshape(-1, 1)
    answers = finished.sequences[:, : options.num_return_sequences, : int(lengths.max())].flatten(0, 1)
    return answers.where(torch.arange(answers.shape[1], device=device) < lengths, options.pad_token_id)


def ban_repeats(probabilities: Tensor, sequences: Tensor, size: int) -> None:
    """Zero each token that would complete an n-gram which its row already holds."""
    if 0 < size <= sequences.shape[1]:
        ngrams = sequences.unfold(1, size, 1)
        differs = (ngrams[..., :-1] != ngrams[:, -1:, 1:]).any(dim=2)
        probabilities.scatter_reduce_(1, ngrams[..., -1], differs.to(probabilities.dtype), "prod")


def _best_continuations(probabilities: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each document's `count` best extensions, as scores, rows and tokens, all (document, count).

    The best `count` tokens lie in the `count` blocks of the vocabulary with the highest maxima, and a maximum is far
    cheaper than a top k.
    """
    vocabulary = probabilities.shape[1]
    size = next(size for size in range(min(128, vocabulary // count), 0, -1) if vocabulary % size == 0)
    blocks, per_row = probabilities.view(-1, size), vocabulary // size
    maxima = blocks.amax(dim=1).view(*scores.shape, per_row).log_().add_(scores[..., None]).flatten(1)
    chosen = maxima.topk(count, sorted=False).indices
    chosen += torch.arange(0, len(blocks), maxima.shape[1], device=chosen.device)[:, None]

    totals = blocks.index_select(0, chosen.flatten()).view(*chosen.shape, size).log_()
    best, place = totals.add_(scores.take(chosen // per_row)[..., None]).flatten(1).topk(count)
    flat = chosen.gather(1, place // size) * size + place % size
    return best, flat // vocabulary, flat % vocabulary
