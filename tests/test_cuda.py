import copy

import pytest
import torch
from support import assert_same_weights, labelled_batch, source_batch
from transformers import AutoModel, pipeline

from modeling_msg import PRETRAINED
from modeling_msg.app.samples import SAMPLES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(autouse=True)
def _full_precision():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def test_the_gpu_computes_and_finds_what_the_cpu_does(variant, tokenizer, records):
    moved, batch, source = (
        copy.deepcopy(variant).cuda(),
        labelled_batch(tokenizer, records),
        source_batch(tokenizer, records),
    )
    torch.testing.assert_close(moved(**batch).loss.cpu(), variant(**batch).loss, rtol=1e-3, atol=1e-3)
    options = {"num_beams": 3, "max_new_tokens": 20}
    assert moved.generate(**source, **options).tolist() == variant.generate(**source, **options).tolist()


@pytest.mark.every_backbone
def test_the_gpu_computes_every_backbone_as_the_cpu_does(model, tokenizer, records):
    test_the_gpu_computes_and_finds_what_the_cpu_does(model, tokenizer, records)


@pytest.mark.every_backbone
def test_saving_from_the_gpu_keeps_every_tensor(model, tmp_path):
    copy.deepcopy(model).cuda().save_pretrained(tmp_path)
    assert_same_weights(AutoModel.from_pretrained(tmp_path), model)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_mixed_precision_is_finite(model, tokenizer, records, dtype):
    with torch.autocast("cuda", dtype):
        loss = model.cuda().train()(**labelled_batch(tokenizer, records)).loss
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_small_gradients_survive_bfloat16_autocast(model, tokenizer, records):
    weight, sizes = model.cuda().train().backbone.encoder.forwards.weight_hh_l0, []
    for enabled in (False, True):
        with torch.autocast("cuda", torch.bfloat16, enabled):
            loss = model(**labelled_batch(tokenizer, records)).loss
        sizes.append(torch.autograd.grad(1e-8 * loss, weight)[0].norm().item())
    assert sizes[1] == pytest.approx(sizes[0], rel=0.2, abs=0)


def test_the_pipeline(ask):
    on_gpu = pipeline("question-summarization", model=PRETRAINED, device=0)
    assert on_gpu(*SAMPLES[0])["answer"] == ask(*SAMPLES[0], precision="model")["answer"]
