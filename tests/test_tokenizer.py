import pickle
import random

import pytest
from transformers import AutoTokenizer

from configuration_msg import MSGConfig
from modeling_msg import PRETRAINED, train_tokenizer
from modeling_msg.data.sentences import split_sentences

PARTS = [
    *["Zq7-kinase", "β2", "≥", "😀", "é", "e\u0301", "中文。", "The", "end.", "Next", "0.03", ".", "?", " ,", "'s"],
    *[
        " ",
        "  ",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\u00a0",
        "\0",
        "\\",
        "<",
        ">",
        "<sent",
        "<sent>",
        "<sent\\>",
        "</s>",
        "<pad>",
        "<s>",
    ],
]


@pytest.fixture(scope="module", params=["new", "reloaded", "pickled", "shipped"])
def any_tokenizer(request, own_tokenizer, tmp_path_factory):
    tokenizer = own_tokenizer
    if request.param == "reloaded":
        tokenizer.save_pretrained(folder := tmp_path_factory.mktemp("tokenizer"))
        return AutoTokenizer.from_pretrained(folder)
    if request.param == "shipped":
        return AutoTokenizer.from_pretrained(PRETRAINED)
    return tokenizer if request.param == "new" else pickle.loads(pickle.dumps(tokenizer))


def test_any_text_comes_back_exactly(any_tokenizer):
    rng = random.Random(0)
    texts = ["".join(rng.choices(PARTS, k=rng.randint(0, 12))) for _ in range(1000)]
    assert any_tokenizer.batch_decode(any_tokenizer(texts).input_ids, skip_special_tokens=True) == texts


def test_typed_control_tokens_stay_text(any_tokenizer):
    assert min(any_tokenizer.encode("a </s> b <pad> <s> <sent> c", add_special_tokens=False)) > 3


def test_a_pair_is_marked_as_the_config_expects(any_tokenizer):
    config = MSGConfig()
    controls = [token for token in any_tokenizer("Why?", "One thing. Two things. Three.").input_ids if token <= 3]
    assert controls == [config.eos_token_id, config.sentence_token_id, config.sentence_token_id, config.eos_token_id]
    assert (any_tokenizer.bos_token_id, any_tokenizer.pad_token_id) == (config.bos_token_id, config.pad_token_id)


@pytest.mark.parametrize(
    "marked",
    [
        "Smith et al. found it.| Jones et al. (2010) did not.| So said Lee et al.| The rest agreed.",
        "Some drugs, e.g. Aspirin, help.| It was A vs. B, i.e. Two arms.",
        "See Fig. 2 and No. 5.| It holds (p = 0.03).| 12 patients left.",
        "We grew S. aureus and S. Typhimurium.| Dr. J. Smith of the U.S. Army helped.",
        "They took vitamin D.| It helped group B.| Levels rose.| p53 fell.| mRNA did not.",
        "That is the end.|Next comes more.|A third follows at ClinicalTrials.gov today.",
        "This line is\nhard wrapped in\r\nEngland.|\nSo is\nthis one.",
        "A heading|\n\nIts text|\n- An item|\n- Another|\nRESULTS: None.",
        "1. Mix it.|\n2. Bake it.",
        'He said "Stop."| Did they?| No!| (They went on.)| Fine.',
        "it was typed in haste.| nobody minded approx. five errors.",
        "See www.Example.com and Node.Js now.|It works.",
        "no full stop at all",
    ],
)
def test_sentences_are_split_as_a_reader_would(any_tokenizer, marked):
    text, expected = marked.replace("|", ""), [sentence.strip() for sentence in marked.split("|")]
    assert split_sentences(text) == expected
    assert any_tokenizer.encode(text).count(3) == len(expected) - 1


def test_a_vocabulary_too_small_for_the_bytes_is_refused():
    with pytest.raises(ValueError, match="vocab_size"):
        train_tokenizer(["text"], vocab_size=100)
