"""Push and pull with the real client. Each end is a process of its own, as `HF_ENDPOINT` is read on import."""

import json
import re

import pytest
from hub_stand_in import running_hub
from huggingface_hub import ModelCard
from support import ROOT, python

from modeling_msg.app.samples import SAMPLES

# Makes a machine with only torch and transformers.
BARE = """
import sys
for name in ["modeling_msg", "configuration_msg", "msgqa", "datasets", "evaluate", "nltk", "accelerate"]:
    sys.modules[name] = None
"""
ANSWERS = f"""
import json
from transformers import AutoModel, AutoTokenizer, pipeline
QUESTION, DOCUMENT = {SAMPLES[0]!r}

def answers(name, **trust):
    model, tokenizer = AutoModel.from_pretrained(name, **trust), AutoTokenizer.from_pretrained(name, **trust)
    return {{
        "ids": model.generate(**tokenizer(QUESTION, DOCUMENT, return_tensors="pt")).tolist(),
        "result": pipeline("question-summarization", model=name, **trust)(question=QUESTION, context=DOCUMENT),
        "package": type(model).__module__.split(".")[0],
    }}
"""
PUSH = """
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments
import msgqa
from modeling_msg import PRETRAINED

assert msgqa.main(["publish", "me/published"]) == 0
assert msgqa.main(["publish", "me/space", "--space", "--public"]) == 0
model, tokenizer = AutoModel.from_pretrained(PRETRAINED), AutoTokenizer.from_pretrained(PRETRAINED)
for name in ["me/pushed", "me/replaced"]:
    model.push_to_hub(name)
    tokenizer.push_to_hub(name)
model.save_pretrained("saved", push_to_hub=True, repo_id="me/saved")

arguments = Seq2SeqTrainingArguments("run", max_steps=1, learning_rate=0.01, hub_model_id="me/trained", use_cpu=True)
examples = [dict(tokenizer(QUESTION, DOCUMENT, text_target="Walking helps."))]
trainer = Seq2SeqTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer), examples, processing_class=tokenizer)
trainer.train()
trainer.push_to_hub()
model.push_to_hub("me/replaced")
print(json.dumps({name: answers(name) for name in [PRETRAINED, "run"]}))
"""
PULL = """
import torch
results = {name: answers(name, trust_remote_code=True) for name in ["me/published", "me/pushed", "me/trained"]}

ask = pipeline("question-summarization", model="me/pushed", trust_remote_code=True)
ask.save_pretrained("unchanged")
model, tokenizer = ask.model.train(), ask.tokenizer
batch = tokenizer(QUESTION, DOCUMENT, text_target="Walking helps.", return_tensors="pt")
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    model(**batch).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
results["in memory"] = model.eval().generate(batch.input_ids).tolist()
model.push_to_hub("you/tuned")
tokenizer.push_to_hub("you/tuned")
model.save_pretrained("tuned")
tokenizer.save_pretrained("tuned")
results.update({name: answers(name, trust_remote_code=True) for name in ["tuned", "you/tuned", "unchanged"]})
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def hub():
    with running_hub() as server:
        yield server


@pytest.fixture(scope="module")
def machine(hub, tmp_path_factory):
    """Run a script with an empty cache, against the stand-in. Returns its last line of output."""

    def run(script):
        home = tmp_path_factory.mktemp("machine")
        env = {
            "HF_ENDPOINT": hub.url,
            "HF_HOME": str(home),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_TOKEN": "hf_invented",
        }
        return python("-c", script, env=env, cwd=home).splitlines()[-1]

    return run


@pytest.fixture(scope="module")
def pushed(machine):
    return list(json.loads(machine(ANSWERS + PUSH)).values())


@pytest.fixture(scope="module")
def pulled(machine, pushed):
    return json.loads(machine(BARE + ANSWERS + PULL))


def test_generations_are_identical_at_each_end(pushed, pulled):
    shipped, trained = ({**answers, "package": "transformers_modules"} for answers in pushed)
    assert shipped != trained
    assert pulled["me/published"] == pulled["me/pushed"] == pulled["unchanged"] == shipped
    assert pulled["me/trained"] == trained


def test_the_bare_machine_fine_tunes_saves_and_loads_again(pulled):
    assert pulled["in memory"] == pulled["tuned"]["ids"] != pulled["me/pushed"]["ids"]
    assert pulled["you/tuned"] == pulled["tuned"]


def test_with_the_package_nothing_asks_for_trust(machine, pulled):
    answers = json.loads(machine(ANSWERS + "import modeling_msg; print(json.dumps(answers('you/tuned')))"))
    assert answers == {**pulled["tuned"], "package": "modeling_msg"}


@pytest.mark.parametrize("name", ["me/published", "me/pushed", "me/saved", "me/trained"])
def test_a_repository_is_complete(hub, pushed, name):
    files = {
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "README.md",
        "configuration_msg.py",
        "modeling_msg.py",
    }
    assert hub.repos[name].keys() >= files | {path.name for path in (ROOT / "modeling_msg").glob("msg_*.py")}
    assert "__init__.py" not in hub.repos[name]


def test_our_figures_go_only_with_our_weights(hub, pulled):
    cards = {name: files["README.md"].decode() for name, files in hub.repos.items()}
    assert {name for name, card in cards.items() if "ROUGE" in card} == {"me/published", "me/pushed", "me/saved"}
    assert all(f'"{name}"' in cards[name] for name in ["me/published", "me/pushed", "me/saved", "you/tuned"])


@pytest.mark.parametrize("name", ["me/published", "you/tuned"])
def test_the_cards_snippets_run(hub, machine, pulled, name):
    snippets = re.findall(r"```python\n(.*?)```", ModelCard(hub.repos[name]["README.md"].decode()).text, re.DOTALL)
    assert snippets
    assert machine(BARE + "\n".join(snippets))


def test_an_adapter_finds_its_base_on_the_hub(machine, bases):
    push = f"""
from huggingface_hub import create_repo, upload_folder
from modeling_msg import MSGForQuestionSummarization, backbone_tokenizer
upload_folder(repo_id=create_repo("them/bart").repo_id, folder_path={str(bases("bart"))!r})
model = MSGForQuestionSummarization.from_backbone("them/bart", lora_rank=2)
for weight in model.parameters():
    weight.data += 0.1 * weight.requires_grad
model.generation_config.max_length = 9
model.save_pretrained("lora", push_to_hub=True, repo_id="lora/adapter")
backbone_tokenizer(model.config).push_to_hub("lora/adapter")
print(json.dumps([model.config.backbone_revision, answers("lora/adapter")]))
"""
    revision, sent = json.loads(machine(ANSWERS + push))
    pull = BARE.replace(', "accelerate"', "") + ANSWERS  # peft needs it
    received = json.loads(machine(pull + "print(json.dumps(answers('lora/adapter', trust_remote_code=True)))"))
    assert received == {**sent, "package": "transformers_modules"}
    assert len(revision) == 40


def test_publishing_is_private_unless_asked(hub, pushed):
    private = {
        name: request.get("private") or request.get("visibility") == "private" for name, request in hub.created.items()
    }
    assert (private["me/published"], private["me/space"]) == (True, False)


def test_the_space_runs_from_its_own_files(hub, pushed, tmp_path):
    for name, data in hub.repos["me/space"].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert ModelCard.load(tmp_path / "README.md").data["app_file"] == "app.py"
    script = f"""
import runpy, sys
for name in ["datasets", "evaluate", "nltk", "accelerate"]:
    sys.modules[name] = None
import gradio, gradio_client, modeling_msg
def visit(demo):
    print(gradio_client.Client(demo.local_url).predict(*{SAMPLES[0]!r}, api_name="/answer"))
gradio.Blocks.block_thread = visit
runpy.run_path("app.py")
print(modeling_msg.__file__)
"""
    shown = python("-c", script, cwd=tmp_path)
    assert pushed[0]["result"]["evidence"][0]["text"] in shown
    assert shown.splitlines()[-1].startswith(str(tmp_path))
