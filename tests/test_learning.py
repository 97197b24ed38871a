"""A task that needs both pointers: the answer is one word of the question and one of the document.

The test words never occur in training, so the vocabulary view cannot write them.
"""

import random

import pytest
import torch

from configuration_msg import MSGConfig
from modeling_msg import MSGForQuestionSummarization

END, MARKER, CUE, FILLER = 2, 3, 4, 5
SEEN, UNSEEN = range(6, 90), range(90, 120)


def examples(rng, words, count):
    rows, answers = [], []
    for _ in range(count):
        asked, found, other = rng.sample(words, 3)
        first, second = rng.sample([[CUE, found, FILLER], [FILLER, other, FILLER]], 2)
        rows.append([FILLER, asked, END, *first, MARKER, *second, END])
        answers.append([asked, found, END])
    return torch.tensor(rows), torch.tensor(answers)


@pytest.mark.parametrize(("views", "least", "most"), [(["question", "document"], 0.9, 1), (["document"], 0, 0)])
def test_only_a_model_with_both_pointers_learns_it(views, least, most):
    torch.manual_seed(0)
    rng, sizes = (
        random.Random(0),
        dict.fromkeys(["embedding_size", "encoder_size", "hidden_size", "attention_size", "output_size"], 16),
    )
    config = MSGConfig(vocab_size=120, **sizes, dropout=0.1, initializer_range=0.2, copy_views=views)
    model = MSGForQuestionSummarization(config)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(150):
        inputs, labels = examples(rng, SEEN, 32)
        model(inputs, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    inputs, labels = examples(rng, UNSEEN, 100)
    answers = model.eval().generate(inputs, min_new_tokens=2, max_new_tokens=3)
    assert least <= (answers[:, 1:] == labels).all(dim=1).float().mean() <= most
