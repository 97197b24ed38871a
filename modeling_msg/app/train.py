"""`msgqa train`."""

from argparse import Namespace
from dataclasses import fields

from ..training.options import Options
from ..training.run import train
from .loading import checkpoint


def run(arguments: Namespace) -> None:
    model = checkpoint(arguments.model)
    given = {**vars(arguments), "settings": dict(arguments.set), "model": arguments.model and model}
    options = Options(**{option.name: given[option.name] for option in fields(Options)})
    train(options, arguments.output, arguments.resume, arguments.save_steps)
