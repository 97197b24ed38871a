"""What is particular to a pretrained backbone. Tests marked `every_backbone` cover the rest."""

import copy
import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from support import (
    ROOT,
    assert_same_weights,
    favour,
    invented_records,
    labelled_batch,
    source_batch,
    tiny_backbone_model,
    write_records,
)
from tokenizers import normalizers
from transformers import AttentionInterface, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer, BertConfig, pipeline

from configuration_msg import MSGConfig
from modeling_msg import PRETRAINED_BACKBONE, MSGForQuestionSummarization, backbone_tokenizer
from modeling_msg.data.sentences import split_sentences
from modeling_msg.msg_shared_attention import ATTENTION


@pytest.fixture(params=[("bart", 0), ("bart", 2), ("t5", 0), ("flan", 0), ("flan", 2)], ids=str)
def kind(request):
    return request.param


@pytest.fixture
def base(kind, bases):
    return bases(kind[0])


@pytest.fixture
def model(kind, base):
    return tiny_backbone_model(base, lora_rank=kind[1])


@pytest.fixture
def tokenizer(base):
    return backbone_tokenizer(MSGConfig(backbone=str(base)))


def test_a_new_models_vocabulary_view_is_the_backbones_prediction(base, tokenizer, records, kind):
    model, plain = (
        MSGForQuestionSummarization.from_backbone(base, lora_rank=kind[1]),
        AutoModelForSeq2SeqLM.from_pretrained(base),
    )
    batch, config = labelled_batch(tokenizer, records), model.config
    output = model(**batch, output_attentions=True)
    assert output.view_weights[..., 0].min() > 0.9
    model.generator.pointer.bias.data[1:] = -1e4
    ours, opening = model(**batch).logits, [config.bos_token_id] * (plain.config.model_type == "bart")
    for row, (source, labels) in enumerate(zip(batch["input_ids"].tolist(), batch["labels"].tolist(), strict=True)):
        source = [token for token in source if token not in (config.sentence_token_id, config.pad_token_id)]
        steps = [step for step, token in enumerate(labels) if token not in (config.sentence_token_id, -100)]
        target = torch.tensor([opening + [labels[step] for step in steps]])
        theirs = plain(torch.tensor([opening + source]), labels=target).logits[0, len(opening) :, :-1]
        torch.testing.assert_close(ours[row, steps, :-1], theirs.log_softmax(dim=-1), rtol=1e-3, atol=1e-3)


def test_a_copy_view_starts_as_the_backbones_prediction_among_its_tokens(base, tokenizer, records):
    model = MSGForQuestionSummarization.from_backbone(base, span_continuation=False, initializer_range=0.0)
    batch = labelled_batch(tokenizer, records)
    encoded, output = model.get_encoder()(batch["input_ids"]), model(**batch, output_attentions=True)
    predicted = model.backbone.vocabulary_head()(model(**batch, output_hidden_states=True).decoder_hidden_states[0])
    for row, (ids, real) in enumerate(zip(encoded.document_ids, encoded.document_mask, strict=True)):
        tokens = ids[real].unique()
        by_token = output.document_attention[row] @ (ids[:, None] == tokens).float()
        torch.testing.assert_close(by_token, predicted[row][:, tokens].softmax(dim=-1), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("rows", "steps", "causal"), [(2, 300, False), (6, 1, False), (2, 1, True), (2, 300, True)])
def test_bfloat16_attention_is_the_stock_one(rows, steps, causal):
    torch.manual_seed(0)
    query, (key, value) = torch.randn(rows, 7, steps, 5).bfloat16(), torch.randn(2, 2, 7, 300, 5).bfloat16()
    mask = None if causal else (torch.arange(300) < torch.tensor([300, 11])[:, None])[:, None, None]
    options = {"scaling": 0.3, "position_bias": torch.randn(1, 7, steps, 300) * (rows == 2)}
    module = SimpleNamespace(is_causal=causal)
    ours, _ = AttentionInterface()[ATTENTION](module, query, key, value, mask, **options)
    key, value, mask = (own if own is None else own.repeat_interleave(rows // 2, 0) for own in (key, value, mask))
    stock, _ = AttentionInterface()["sdpa"](module, query.float(), key.float(), value.float(), mask, **options)
    torch.testing.assert_close(ours.float(), stock, rtol=0.02, atol=0.02)


def test_the_encoder_gives_the_same_in_parts_as_whole(model, tokenizer, records, monkeypatch):
    batch = labelled_batch(tokenizer, records)
    whole = model(**batch).logits
    monkeypatch.setattr("modeling_msg.msg_pretrained._ENCODED_TOKENS", 1)
    with torch.no_grad():
        torch.testing.assert_close(model(**batch).logits, whole, rtol=1e-3, atol=1e-3)


def test_weights_changed_between_two_searches_are_used(model, tokenizer, records):
    batch = source_batch(tokenizer, records)
    before = model.generate(**batch, max_new_tokens=8)
    for weight in model.backbone.transformer.parameters():
        weight.data.normal_()
    after = model.generate(**batch, max_new_tokens=8)
    assert after.tolist() != before.tolist()
    assert after.tolist() == model.generate(**batch, max_new_tokens=8, return_dict_in_generate=True).sequences.tolist()


@pytest.mark.parametrize(("share", "adapted"), [(1.0, {"0", "1"}), (0.5, {"1"}), (0.0, set())])
def test_an_adapter_covers_the_top_of_the_encoder_and_all_of_the_decoder(base, share, adapted):
    model = MSGForQuestionSummarization.from_backbone(base, lora_rank=2, lora_encoder_share=share)
    names = " ".join(name for name, weight in model.named_parameters() if weight.requires_grad)
    assert set(re.findall(r"encoder\.\w+\.(\d)", names)) == adapted
    assert set(re.findall(r"decoder\.\w+\.(\d)", names)) == {"0", "1"}


def test_the_backbone_never_reads_or_writes_a_marker(model, tokenizer, records):
    batch, marker, read = labelled_batch(tokenizer, records), model.config.sentence_token_id, []
    assert marker in batch["labels"]
    for part in (model.backbone.transformer.get_encoder(), model.backbone.transformer.get_decoder()):
        part.embed_tokens.register_forward_pre_hook(lambda _, ids: read.append(ids[0].flatten()))
    output = model(**batch)
    written = model.generate(**batch, do_sample=True, top_k=0, temperature=3.0, max_new_tokens=20)
    assert marker not in torch.cat([*read, written.flatten()])
    dense = torch.nn.functional.nll_loss(output.logits.mT, batch["labels"])
    torch.testing.assert_close(output.nll_loss, dense)


def test_our_search_agrees_with_the_stock_one_and_with_each_record_alone(model, tokenizer):
    favour(
        model, 3 * (torch.arange(model.config.vocab_size) == model.config.eos_token_id)
    )  # answers end at many lengths
    records, options = invented_records(7), {"num_beams": 3, "max_new_tokens": 14}

    def texts(records, **more):
        found = model.generate(**source_batch(tokenizer, records, padding_side="left"), **options, **more)
        return tokenizer.batch_decode(getattr(found, "sequences", found), skip_special_tokens=True)

    assert texts(records) == texts(records, return_dict_in_generate=True) == [texts([own])[0] for own in records]


def test_attempts_that_share_a_document_score_and_learn_as_they_would_alone(model, tokenizer, records):
    batch, weight = labelled_batch(tokenizer, records[:2]), model.backbone.narrow.weight
    tokens, results = torch.randint(5, 50, (6, 7), generator=torch.Generator().manual_seed(0)), []
    for ids, rows in ((batch["input_ids"], 3), (batch["input_ids"].repeat_interleave(3, dim=0), 1)):
        cache = model.start(model.get_encoder()(ids))
        cache.reorder_cache(torch.arange(len(ids)).repeat_interleave(rows))
        states = model.step(tokens, cache).answer_states.reshape(6, 7, -1)
        results.append((states, torch.autograd.grad(states.square().sum(), weight)[0]))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_only_what_is_trained_is_saved_and_it_all_comes_back(model, base, tmp_path, caplog):
    model.save_pretrained(tmp_path)
    loaded, report = AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    assert_same_weights(loaded, model)
    assert not any(report.values())
    assert not (tmp_path / "adapter_config.json").exists()
    assert json.loads((tmp_path / "config.json").read_text())["backbone"] == str(base)
    trained = {name for name, weight in loaded.named_parameters() if weight.requires_grad}
    assert trained == {name for name, weight in model.named_parameters() if weight.requires_grad}
    if model.config.lora_rank:
        assert {name for name in load_file(tmp_path / "model.safetensors") if "spellings" not in name} == trained
        assert all("lora_" in name for name in trained if "transformer" in name)


def test_tying_again_as_trainer_does_changes_no_weight(model, kind, tmp_path):
    model.save_pretrained(tmp_path)
    before = copy.deepcopy(model)
    for own in (model, AutoModel.from_pretrained(tmp_path)):
        own.tie_weights()
        assert_same_weights(own, before)
        assert (own.backbone.head.weight is own.backbone.embeddings.weight) == (kind[0] != "flan")


def test_only_an_adapter_needs_its_base_and_peft(bases, tmp_path, monkeypatch):
    base = shutil.copytree(bases("bart"), tmp_path / "base")
    for rank in (0, 2):
        (model := tiny_backbone_model(base, lora_rank=rank)).save_pretrained(tmp_path / str(rank))
    shutil.rmtree(base)
    with pytest.raises(OSError, match=r"needs the weights of .*`base_folder=FOLDER`"):
        AutoModel.from_pretrained(tmp_path / "2")
    moved = AutoModel.from_pretrained(tmp_path / "2", base_folder=bases("bart"))
    assert_same_weights(moved, model)
    assert moved.config.backbone == str(base)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ImportError, match="pip install peft"):
        AutoModel.from_pretrained(tmp_path / "2")
    assert AutoModel.from_pretrained(tmp_path / "0").config.lora_rank == 0


def test_offline_the_shipped_adapter_names_the_base_that_it_needs(msgqa):
    error = msgqa("answer", "--model=backbone", "-q", "Does it work?", ROOT / "examples" / "abstract.txt", fails=True)
    assert re.search(r"needs the weights of google/flan-t5-base.*revision [0-9a-f]{40}", error)


def test_the_shipped_adapters_tokenizer_drops_no_character_silently():
    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED_BACKBONE)
    text = "TGF-β and IFN-γ fell (p < 0.05; n ≥ 12, 3 ± 1 μg ~ {Ångström})."
    assert tokenizer.decode(tokenizer.encode(f"{text} 肝"), skip_special_tokens=True) == f"{text} \ufffd"
    signs = "10² or 10⁻¹² in 2½ m² of non\u2011skin"
    assert (
        tokenizer.decode(tokenizer.encode(signs), skip_special_tokens=True) == "10^2 or 10^−12 in 2 1/2 m2 of non-skin"
    )


def test_the_tokenizer_marks_sentences_and_keeps_typed_controls_as_text(base, tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    config, text = (
        MSGConfig(backbone=str(base)),
        "It fell (p < 0.05, β ≥ 2). We typed </s> and <pad> and <sent> here. No.",
    )
    for own in (tokenizer, AutoTokenizer.from_pretrained(tmp_path)):
        ids = own("Why?", text).input_ids
        controls = {config.eos_token_id: "end", config.sentence_token_id: "marker", config.pad_token_id: "pad"}
        assert [controls[token] for token in ids if token in controls] == ["end", "marker", "marker", "end"]
        assert own.decode(own.encode(text), skip_special_tokens=True) == text
        assert len(split_sentences(text)) == 3


def test_a_character_that_t5_cannot_spell_leaves_a_mark(bases):
    tokenizer = backbone_tokenizer(MSGConfig(backbone=str(bases("t5"))))
    assert tokenizer.decode(tokenizer.encode("a 😀 b"), skip_special_tokens=True) == "a \ufffd b"


def test_t5_reads_an_invisible_sentence_and_cuts_a_long_one_between_words(bases):
    model = tiny_backbone_model(bases("t5"), max_source_tokens=128)
    tokenizer = backbone_tokenizer(model.config)
    own = tokenizer.backend_tokenizer
    own.normalizer = normalizers.Sequence([own.normalizer, normalizers.Replace("\u200b", "")])  # as a real T5's does
    ask = pipeline("question-summarization", model=model, tokenizer=tokenizer, max_new_tokens=4, num_evidence=99)
    assert len(ask("Is zinc safe?", "Zinc is safe.\n\n\u200b\n\nWe liked it.")["evidence"]) == 3
    parts = ask("Is zinc safe?", "zinc hospitals " * 99)["evidence"]
    assert {word for part in parts for word in part["text"].split()} == {"zinc", "hospitals"}


def test_a_bart_without_an_embedding_for_its_mask(bases, tmp_path, records):
    plain = AutoModelForSeq2SeqLM.from_pretrained(shutil.copytree(bases("bart"), tmp_path / "cnn"))
    plain.resize_token_embeddings(plain.config.vocab_size - 1)
    plain.save_pretrained(tmp_path / "cnn")
    model = MSGForQuestionSummarization.from_backbone(tmp_path / "cnn")
    assert model(**labelled_batch(backbone_tokenizer(model.config), records)).loss.isfinite()


def test_mistakes_are_named(model, base, tmp_path):
    BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="BART or a T5"):
        MSGForQuestionSummarization.from_backbone(tmp_path)
    with pytest.raises(ValueError, match="no setting `token`"):
        MSGForQuestionSummarization.from_backbone(base, token="hf_invented")
    with pytest.raises(ValueError, match="marks no sentences"):
        pipeline("question-summarization", model=model, tokenizer=AutoTokenizer.from_pretrained(base))
    with pytest.raises(ValueError, match="resized"):
        model.resize_token_embeddings(999)


@pytest.mark.parametrize("family", ["bart", "flan"])
def test_msgqa_train_makes_an_adapter(msgqa, bases, tmp_path, family):
    base = bases(family)
    data = write_records(tmp_path / "records.jsonl", invented_records(20))
    command = ["train", data, f"--set=backbone={base}", "--set=encoder_size=4", "--max-steps=3", "--output"]
    assert "--recipe backbone" in msgqa(*command, tmp_path / "other", "--recipe=tuned", fails=True)
    msgqa(*command, tmp_path / "model")
    weights = load_file(tmp_path / "model" / "model.safetensors")
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)
    before = load_file(tmp_path / "model" / "checkpoints" / "phase-1" / "checkpoint-2" / "model.safetensors")
    assert not any(torch.equal(weights[name], before[name]) for name in weights if "lora_B" in name)  # it practised
    assert json.loads(msgqa("evaluate", data, "--limit=2", "--model", tmp_path / "model", "--json"))["records"] == 2
