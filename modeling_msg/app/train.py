"""`msgqa train`."""

import re
from argparse import Namespace
from dataclasses import fields

from safetensors import SafetensorError

from ..training.options import Options
from ..training.run import train
from .loading import checkpoint, column_names, load_weights

_FAILED_WRITE = re.compile("inline_container|PytorchStreamWriter|iostream error|os error")


def run(arguments: Namespace) -> None:
    model = checkpoint(arguments.model)
    # Loading names a damaged checkpoint before the records are read.
    backbone = load_weights(model).config.backbone if arguments.model else dict(arguments.set).get("backbone")
    given = {
        **vars(arguments),
        "recipe": arguments.recipe or ("backbone" if backbone else "tuned"),
        "settings": dict(arguments.set),
        "columns": column_names(arguments),
        "model": arguments.model and model,
    }
    options = Options(**{option.name: given[option.name] for option in fields(Options)})
    try:
        train(options, arguments.output, arguments.resume, arguments.save_steps)
    except (RuntimeError, SafetensorError) as error:  # torch and safetensors report a full disk in their own ways
        if not _FAILED_WRITE.search(str(error)):
            raise
        raise OSError(f"Could not write in {arguments.output}. Free some disk space, then add --resume.") from None
