"""`pyconv check`."""

from typing import Annotated

from typer import Option

from .. import data
from ..transfer import Said
from .messages import say
from .options import Data, Size, Split, size_in
from .reading import reads_data


@reads_data
def check(
    source: Data,
    said: Said,
    split: Annotated[
        Split, Option(help="The part to decode. The training part brings the validation part.")
    ] = Split.TRAIN,
    size: Size = None,
) -> None:
    """Say how the data would be read, and train nothing."""
    say(str(data.check(source, split=split.value, image_size=size_in(size), **said)))
