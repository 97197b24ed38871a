import json
from pathlib import Path

import pytest
import torch
from support import assert_same_weights, labelled_batch, source_batch, tiny_model
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from modeling_msg import PRETRAINED

RELEASED = sorted((Path(__file__).parent / "checkpoints").iterdir())


def test_every_tensor_survives(variant, tmp_path):
    variant.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").exists()
    for auto_class in (AutoModel, AutoModelForSeq2SeqLM):
        loaded = auto_class.from_pretrained(tmp_path)
        assert_same_weights(loaded, variant)
        assert (loaded.backbone.head.weight is loaded.backbone.embeddings.weight) == variant.config.tie_word_embeddings
        assert loaded.generation_config.max_length == variant.generation_config.max_length


def test_weights_that_a_checkpoint_lacks_start_small_and_the_rest_stay(tokenizer, tmp_path):
    model = tiny_model(tokenizer, coverage="none")
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path, coverage="multi_view", initializer_range=0.01).state_dict()
    added = loaded.keys() - model.state_dict().keys()
    assert len(added) == 2
    assert all(0 < loaded[name].abs().max() <= 0.01 for name in added)
    assert all(torch.equal(loaded[name], tensor) for name, tensor in model.state_dict().items())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.every_backbone
def test_half_precision_is_loaded_only_on_request(model, tokenizer, records, tmp_path, dtype):
    model.to(dtype).save_pretrained(tmp_path)
    assert AutoModel.from_pretrained(tmp_path).dtype == torch.float32
    half = AutoModel.from_pretrained(tmp_path, dtype=dtype)
    assert half.dtype == dtype
    assert half(**labelled_batch(tokenizer, records)).loss.isfinite()
    assert len(half.generate(**source_batch(tokenizer, records), num_beams=2, max_length=8)) == len(records)


@pytest.mark.parametrize("device_map", ["auto", "cpu", {"": "cpu"}], ids=str)
@pytest.mark.every_backbone
def test_device_map(checkpoint, model, tokenizer, records, device_map):
    batch = source_batch(tokenizer, records)
    mapped = AutoModel.from_pretrained(checkpoint, device_map=device_map)
    assert torch.equal(mapped.generate(**batch), model.generate(**batch))


@pytest.mark.parametrize("settings", [{"word_match": True}, {"tie_word_embeddings": True, "output_size": 11}], ids=str)
def test_new_tokens(checkpoint, tmp_path, settings):
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = tiny_model(tokenizer, **settings)
    roles = model.spellings.number_roles
    tokenizer.add_tokens(["Zq7kinase"])
    model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=8)
    batch = labelled_batch(
        tokenizer, [{"question": "Is Zq7kinase up?", "context": "Zq7kinase rose.", "answer": "Zq7kinase"}]
    )
    assert len(tokenizer) - 1 in batch["labels"]
    assert torch.equal(model.spellings.number_roles[: len(roles)], roles)
    model.save_pretrained(tmp_path / "grown")
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path / "grown")(**batch).loss, model(**batch).loss)


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_checkpoint_opens_whole_and_computes_what_it_did(folder):
    model, report = AutoModel.from_pretrained(folder, output_loading_info=True, base_folder=folder / "base")
    expected = json.loads((folder / "expected.json").read_text())
    batch = labelled_batch(AutoTokenizer.from_pretrained(folder), [expected["record"]])
    assert not any(report.values())
    assert model(**batch).loss.item() == pytest.approx(expected["loss"], rel=1e-4)
    assert model.generate(**batch)[0].tolist() == expected["generated"]


def test_only_the_measured_weights_carry_the_measured_card(tmp_path):
    model, card = AutoModel.from_pretrained(PRETRAINED), tmp_path / "README.md"
    model.save_pretrained(tmp_path)
    assert card.read_text(encoding="utf-8") == (Path(PRETRAINED) / "README.md").read_text(encoding="utf-8")
    model.backbone.head.bias.data[5] += 1e-3
    model.save_pretrained(tmp_path)
    assert "ROUGE" not in card.read_text()
    assert "not medical advice" in card.read_text()
    card.write_text("My own card")
    model.save_pretrained(tmp_path)
    assert card.read_text() == "My own card"
