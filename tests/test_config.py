import pytest
from transformers import AutoConfig, AutoModel

from configuration_msg import MSGConfig


def test_defaults_are_the_papers():
    config = MSGConfig()
    assert (config.vocab_size, config.embedding_size, config.encoder_size, config.hidden_size) == (
        50_000,
        300,
        256,
        256,
    )
    assert (config.num_hops, config.dropout, config.coverage, config.coverage_weight) == (3, 0.5, "multi_view", 0.1)
    assert config.word_attention == "additive"
    assert not (config.word_match or config.span_continuation or config.scale_attentive_hops)
    assert not (config.normalize_sentences or config.tie_word_embeddings)


@pytest.mark.parametrize(
    "settings",
    [
        {"num_hops": -1},
        {"num_hops": 1.5},
        {"num_hops": True},
        {"num_hop": 2},
        {"hops": 2},
        {"hidden_size": 0},
        {"dropout": "0.1"},
        {"mar_weight": 2},
        {"coverage": "both"},
        {"word_match": "yes"},
        {"copy_views": "document"},
        {"copy_views": ["document", "document"]},
        {"copy_views": []},
        {"tie_word_embeddings": True},
        {"pad_token_id": 50_000},
        {"format_version": 4},
    ],
    ids=str,
)
def test_a_wrong_setting_is_refused_by_name(settings):
    with pytest.raises(ValueError, match=f"`{next(iter(settings))}`"):
        MSGConfig(**settings)


def test_an_override_on_loading_is_checked_too(checkpoint):
    with pytest.raises(ValueError, match="`sentence_gate`"):
        AutoModel.from_pretrained(checkpoint, sentence_gate="relu")


def test_round_trip(tmp_path):
    config = MSGConfig(num_hops=2, copy_views=["document"], note="kept")
    config.save_pretrained(tmp_path)
    loaded = AutoConfig.from_pretrained(tmp_path)
    assert (type(loaded), loaded.num_hops, loaded.copy_views, loaded.note) == (MSGConfig, 2, ["document"], "kept")
