"""The tasks that S2S-MT learns beside answering (Fan et al., 2019). Each is named where the question would stand."""

from dataclasses import dataclass
from random import Random

from modeling_msg.data.columns import Record
from modeling_msg.training.lessons import Diet

_ANSWERING = 0.5  # the share of examples that are left as they are
_MASKED = 0.15
_DOCUMENT_WORDS = 60  # a whole document would cost as much to write as five answers


@dataclass(frozen=True)
class MultiTaskDiet(Diet):
    def example(self, record: Record, epoch: list[Record], rng: Random) -> Record:
        if rng.random() < _ANSWERING:
            return super().example(record, epoch, rng)
        question, words, answer = record["question"], record["context"].split(), record["answer"]
        opening = " ".join(words[:_DOCUMENT_WORDS])
        masked = sorted(rng.sample(range(len(words)), max(1, round(_MASKED * len(words)))))
        gapped = " ".join("_" if place in masked else word for place, word in enumerate(words))
        task, source, target = rng.choice(
            [
                ("nothing to question", "-", question),
                ("nothing to document", "-", opening),
                ("nothing to answer", "-", answer),
                ("question to document", question, opening),
                ("question to answer", question, answer),
                ("masked words", gapped, " ".join(words[place] for place in masked)),
            ]
        )
        return {"question": f"[{task}]", "context": source, "answer": target}
