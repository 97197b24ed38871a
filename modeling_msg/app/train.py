"""`msgqa train`."""

from argparse import Namespace
from dataclasses import fields

from ..training.options import Options
from ..training.run import train
from .loading import checkpoint, load_weights


def run(arguments: Namespace) -> None:
    model = checkpoint(arguments.model)
    if arguments.model:
        load_weights(model)  # a damaged checkpoint is named before the records are read
    given = {**vars(arguments), "settings": dict(arguments.set), "model": arguments.model and model}
    options = Options(**{option.name: given[option.name] for option in fields(Options)})
    train(options, arguments.output, arguments.resume, arguments.save_steps)
