"""Each group of equations, in every variant, against `paper_reading`."""

import paper_reading
import pytest
import torch
from support import labelled_batch

QUESTION = "Does zinc reduce back pain?"
SENTENCES = ["We enrolled adults.", "With Zinc, back pain fell.", "No events.", "The pain fell again."]
ANSWER = "Zinc, back pain fell. No events."


def close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.fixture(params=[4, 1], ids=["four sentences", "one sentence"])
def both(request, variant, tokenizer):
    """The model's results and the reading's."""
    texts = SENTENCES[: request.param]
    batch = labelled_batch(tokenizer, [{"question": QUESTION, "context": " ".join(texts), "answer": ANSWER}])
    sentences = [tokenizer.encode(text, add_special_tokens=text == texts[-1]) for text in texts]
    with torch.no_grad():
        expected = paper_reading.read(variant, tokenizer.encode(QUESTION), sentences, tokenizer.encode(ANSWER))
        return variant.get_encoder()(batch["input_ids"]), variant(**batch, output_attentions=True), expected


def test_encoder_and_hops_eq_1_to_18(both):
    encoded, output, expected = both
    close(encoded.question_states[0], expected.question_states)
    close(encoded.document_states[0], expected.document_states)
    close(encoded.summary[0].chunk(2)[0], expected.question)
    close(list(output.hop_weights[0]), expected.hop_weights)
    close(encoded.sentence_states[0], expected.sentence_states)


def test_generator_and_loss_eq_19_to_34(both):
    _, output, expected = both
    for name in ("question_attention", "sentence_gates", "document_attention", "view_weights"):
        close(output[name][0], getattr(expected, name))
    close(output.logits[0], expected.probabilities.log())
    close(output.coverage_loss.item(), expected.coverage_loss)
    close(output.loss.item(), expected.loss)
