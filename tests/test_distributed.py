"""Two CPU processes under `accelerate launch`, on loopback."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, TINY, assert_same_weights, free_port, invented_records, python, read_lines, write_records
from transformers import AutoModel

LOOP = ROOT / "examples" / "accelerate_loop.py"
# The last two keep the arithmetic in float32, and the processes on loopback.
ENV = {
    "CUDA_VISIBLE_DEVICES": "",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


def launch(*command, machines=1):
    # Without MPI, `--multi_gpu` is how Accelerate starts several processes, on CPUs too.
    options = f"--multi_gpu --num_processes=2 --num_machines={machines}"
    options += f" --main_process_ip=127.0.0.1 --main_process_port={free_port()}"

    def machine(rank):
        return python("-m", "accelerate.commands.launch", *options.split(), f"--machine_rank={rank}", *command, env=ENV)

    with ThreadPoolExecutor() as pool:
        list(pool.map(machine, range(machines)))


def assert_same_update(start, one, two):
    start, one, two = map(AutoModel.from_pretrained, (start, one, two))
    assert (one.generator.answer.weight - start.generator.answer.weight).abs().max() > 1e-3
    assert_same_weights(one, two, rtol=0, atol=5e-5)


def test_msgqa_train_makes_the_same_update_as_one_process(tmp_path):
    data = write_records(tmp_path / "records.jsonl", invented_records(34))  # 32 to train on
    settings = [f"--set={name}={value}" for name, value in {**TINY, "initializer_range": 0.5}.items()]
    command = ["-m", "msgqa", "train", data, "--recipe=paper", *settings, "--max-steps=5", "--batch-size=8", "--output"]
    python(*command, tmp_path / "one", env=ENV)
    launch(*command, tmp_path / "two")
    assert_same_update(tmp_path / "one" / "checkpoints" / "start", tmp_path / "one", tmp_path / "two")


def test_the_accelerate_example_makes_the_same_update_as_one_process(checkpoint, tmp_path):
    data = write_records(tmp_path / "records.jsonl", invented_records(32))
    python(LOOP, data, tmp_path / "one", checkpoint, env=ENV)
    launch(LOOP, data, tmp_path / "two", checkpoint)
    assert_same_update(checkpoint, tmp_path / "one", tmp_path / "two")


@pytest.mark.parametrize(("machines", "count"), [(1, 1025), (2, 7)])
def test_each_record_is_answered_once_and_in_order(checkpoint, tmp_path, machines, count):
    records = [{"id": number, **record} for number, record in enumerate(invented_records(count))]
    records[5]["context"] = ""
    source = write_records(tmp_path / "in.jsonl", records)
    launch(
        "-m",
        "msgqa",
        "answer",
        "--model",
        checkpoint,
        "--input",
        source,
        "--output",
        tmp_path / "out.jsonl",
        machines=machines,
    )
    rows = read_lines(tmp_path / "out.jsonl")
    assert [row["id"] for row in rows] == list(range(count))
    assert "error" in rows.pop(5)
    assert all(row["passages"] == [{"start": 0, "end": len(row["context"])}] for row in rows)
    assert all(sentence["text"] in row["context"] for row in rows for sentence in row["evidence"])
