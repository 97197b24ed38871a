import random

import pytest
import torch

from modeling_msg.msg_kernels import Dropout, TargetLogSoftmax, additive_scores, tanh
from modeling_msg.msg_recurrent import BiLSTM


@pytest.mark.parametrize("covered", [False, True])
@pytest.mark.parametrize(("queries", "items"), [(1, 5), (3, 5), (3, 9000)])  # the last takes several chunks
def test_additive_scores_and_their_gradients_match_the_formula(covered, queries, items):
    torch.manual_seed(0)
    shapes = [(4, items, 7), (4, queries, 7), (7,), (4, queries, items), (7,)][: 5 if covered else 3]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    inside = inputs[0][:, None] + inputs[1][:, :, None] + (inputs[3][..., None] * inputs[4] if covered else 0)
    expected, actual = inside.tanh() @ inputs[2], additive_scores(*inputs)
    torch.testing.assert_close(actual, expected)
    grad = torch.randn_like(expected)
    torch.testing.assert_close(torch.autograd.grad(actual, inputs, grad), torch.autograd.grad(expected, inputs, grad))


def test_target_log_softmax_and_its_gradient_match_the_formula():
    logits, targets, grad = torch.randn(70, 5000, requires_grad=True), torch.randint(5000, (70, 1)), torch.randn(70, 1)
    expected, actual = logits.log_softmax(dim=1).gather(1, targets), TargetLogSoftmax.apply(logits, targets)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(torch.autograd.grad(actual, logits, grad), torch.autograd.grad(expected, logits, grad))


def test_tanh():
    x = torch.linspace(-100, 100, 8001)
    torch.testing.assert_close(tanh(x), x.tanh())


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(50_000, 4))
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_bilstm_reads_each_sequence_as_if_alone():
    rng, layer = random.Random(0), BiLSTM(3, 5)
    lengths = [rng.choice([1, 2, 7, 30, 200]) for _ in range(80)]  # several buckets
    inputs = torch.randn(sum(lengths), 3)
    alone = [torch.cat([layer.forwards(x)[0], layer.backwards(x.flip(0))[0].flip(0)], 1) for x in inputs.split(lengths)]
    torch.testing.assert_close(layer(inputs, torch.tensor(lengths)), torch.cat(alone))
