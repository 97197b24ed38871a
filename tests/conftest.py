import os
import shutil
import tempfile
from functools import cache

# Set before the libraries are imported: the tests reach no network and leave the user's caches and token alone.
_HOME = tempfile.mkdtemp(prefix="msg-tests-")
os.environ.update(HF_HOME=_HOME, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
os.environ.pop("HF_TOKEN", None)

import pytest  # noqa: E402
from support import (  # noqa: E402
    ADDITIONS,
    BACKBONES,
    VARIANTS,
    invented_records,
    save_tiny_backbone,
    tiny_backbone_model,
    tiny_model,
)
from transformers import pipeline  # noqa: E402

import msgqa as command_line  # noqa: E402
from modeling_msg import PRETRAINED, backbone_tokenizer, train_tokenizer  # noqa: E402


def pytest_unconfigure():
    shutil.rmtree(_HOME, ignore_errors=True)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("every_backbone"):
        metafunc.parametrize("backbone", ["lstm", *BACKBONES], indirect=True)


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    return cache(lambda family: save_tiny_backbone(family, tmp_path_factory.mktemp(family)))


@pytest.fixture
def backbone(request, bases):
    """A model on a pretrained backbone, for `model`, `tokenizer` and `checkpoint` under the mark `every_backbone`."""
    family, settings = BACKBONES.get(getattr(request, "param", None), (None, {}))
    return family and tiny_backbone_model(bases(family), **settings)


@pytest.fixture(scope="session")
def own_tokenizer():
    return train_tokenizer((text for record in invented_records(60) for text in record.values()), vocab_size=420)


@pytest.fixture
def tokenizer(own_tokenizer, backbone):
    return backbone_tokenizer(backbone.config) if backbone else own_tokenizer


@pytest.fixture
def records():
    return invented_records(5, seed=1)


@pytest.fixture(params=VARIANTS)
def variant(request, tokenizer):
    return tiny_model(tokenizer, **VARIANTS[request.param])


@pytest.fixture
def model(tokenizer, backbone):
    return backbone or tiny_model(tokenizer, **ADDITIONS)


@pytest.fixture
def checkpoint(model, tokenizer, tmp_path):
    model.generation_config.max_length = 12
    model.save_pretrained(tmp_path / "tiny")
    tokenizer.save_pretrained(tmp_path / "tiny")
    return tmp_path / "tiny"


@pytest.fixture(scope="session")
def ask():
    return pipeline("question-summarization", model=PRETRAINED, device="cpu")


@pytest.fixture
def msgqa(capsys):
    """Run the command in this process. Returns its output or, with `fails`, its one line of error."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        try:
            code = command_line.main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        out, run.stderr = capsys.readouterr()
        assert bool(code) == fails, run.stderr
        if not fails:
            return out
        assert "Traceback" not in run.stderr
        assert run.stderr.splitlines()[-1].startswith("msgqa")
        return run.stderr.splitlines()[-1]

    return run
