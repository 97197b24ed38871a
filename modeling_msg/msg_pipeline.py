"""The `question-summarization` pipeline."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import islice
from typing import Any, TypeVar

from transformers import Pipeline

from .msg_answering import Answer, Answerer, AnswerOptions
from .msg_limits import UnusableInputError, check_document, check_question

TASK = "question-summarization"
WINDOW = 512  # records that are sorted by length together, and so held in memory together

_OWN_OPTIONS = {option.name for option in fields(AnswerOptions)} - {"generation"}

Pair = tuple[str, str]
Item = TypeVar("Item")


class QuestionSummarizationPipeline(Pipeline):
    """Answer a question about a document, with the sentences that justify the answer.

    ```python
    ask = pipeline("question-summarization", model=PRETRAINED)
    ask(question=question, context=document)  # one dict
    ask(question=question, context=documents)  # a list
    ask([{"question": question, "context": document}, ...])  # a list
    ask(dataset)  # an iterator, as for a generator of records
    ```

    Keyword arguments are the fields of `AnswerOptions`; all others go to `generate()`.
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("local_files_only", None)  # `pipeline()` has used it, and passes it on all the same
        super().__init__(*args, **kwargs)
        if self._batch_size is not None:
            self._forward_params["batch_size"] = self._batch_size
        self.answerer = Answerer(self.model, self.tokenizer)

    def __call__(self, inputs: Any = None, context: Any = None, *, question: Any = None, **kwargs: Any) -> Any:
        """One `Answer`, a list of them or an iterator, as the input is one pair, a list or another iterable."""
        if isinstance(inputs, Mapping) and context is None:
            inputs, question, context = None, inputs.get("question"), inputs.get("context")
        elif context is not None and question is None:
            inputs, question = None, inputs
        parameters = {**self._forward_params, **self._sanitize_parameters(**kwargs)[1]}

        if inputs is None and not (_is_many(question) or _is_many(context)):
            return self._forward([self.preprocess({"question": question, "context": context})], **parameters)[0]
        if inputs is None:
            inputs = _records(question, context)
        elif question is not None or not _is_many(inputs):
            raise ValueError("Give `question` and `context`, or records that hold both.")
        pairs: Iterable[Pair] = (self._numbered(number, record) for number, record in enumerate(inputs))
        if isinstance(inputs, list | tuple):  # every record is checked before any work is done
            return list(self._stream(iter(list(pairs)), parameters))
        return self._stream(iter(pairs), parameters)

    def _stream(self, pairs: Iterator[Pair], parameters: dict[str, Any]) -> Iterator[Answer]:
        for window in windows(pairs, max(WINDOW, parameters.get("batch_size", 0))):
            yield from self._forward(window, **parameters)

    def _numbered(self, number: int, record: Any) -> Pair:
        try:
            return self.preprocess(record)
        except UnusableInputError as error:
            raise UnusableInputError(f"Record {number}: {error}") from None

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        return {}, {**parameters.pop("generate_kwargs", {}), **parameters}, {}

    def preprocess(self, input_: Any, **_: Any) -> Pair:
        if not isinstance(input_, Mapping):
            raise UnusableInputError(f"A record must hold `question` and `context`, not be a {type(input_).__name__}.")
        check_question(input_.get("question"))
        check_document(input_.get("context"))
        return input_["question"], input_["context"]

    def _forward(self, pairs: list[Pair], **parameters: Any) -> list[Answer]:
        own = {name: parameters.pop(name) for name in _OWN_OPTIONS & parameters.keys()}
        options = AnswerOptions(**own, generation=parameters)
        with self.device_placement():
            return self.answerer([pair[0] for pair in pairs], [pair[1] for pair in pairs], options)

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        """Nothing is left to do: choosing a beam and finding its evidence need the model, so they are in `_forward`."""
        return model_outputs


def windows(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items. If an item turns out to be unusable, those before it still come out before the error."""
    while True:
        window: list[Item] = []
        try:
            window.extend(islice(items, size))
        except ValueError:
            yield window
            raise
        if not window:
            return
        yield window


def _is_many(value: Any) -> bool:
    return not isinstance(value, str | bytes) and (isinstance(value, Iterable) or hasattr(value, "__getitem__"))


def _records(question: Any, context: Any) -> list[dict[str, Any]]:
    """Pair the two up. A single text goes with each of the other's."""
    questions, contexts = (list(texts) if _is_many(texts) else None for texts in (question, context))
    questions = [question] * len(contexts or []) if questions is None else questions
    contexts = [context] * len(questions) if contexts is None else contexts
    if len(questions) != len(contexts):
        raise ValueError(f"There are {len(questions)} questions and {len(contexts)} contexts. Give as many, or one.")
    return [{"question": question, "context": context} for question, context in zip(questions, contexts, strict=True)]
