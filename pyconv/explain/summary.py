"""The table that `Model.summary` prints."""

from ..core.layer import known
from ..core.network import Network
from ..support.terminal import print_table
from ..support.validation import format_shape
from .receptive_field import ReceptiveFields


def _field_text(fields: ReceptiveFields, name: str, axes: int) -> str:
    try:
        size = fields.size(name)
    except NotImplementedError:  # a step of the user's own
        return "?"
    return format_shape(size[-axes:]) if size else "all"


def print_summary(model: Network) -> None:
    """Each layer's output, parameters, receptive field and multiply-adds for one sample."""
    fields = ReceptiveFields(model)
    header = ["Layer", "Type", "From", "Output", "Parameters", "Receptive field", "Multiply-adds"]
    rows = [[model.input.name, "Input", "", format_shape(model.input.dims), "", "", ""]]
    distinct = set(model.layers)  # a layer that is called again has no further parameters
    fixed, work = None not in model.input.dims, 0
    for previous, node in zip(model.nodes, model.nodes[1:], strict=False):
        layer = node.layer
        sources = node.inputs
        products = layer.multiply_adds(known(sources[0].dims), known(node.dims)) if fixed else 0
        work += products
        rows.append(
            [
                node.name,
                type(layer).__name__
                + ("" if layer in distinct else " (shared)")
                + ("" if layer.trainable or not layer.weights else " (frozen)"),
                "" if sources == (previous,) else ", ".join(source.name for source in sources),
                format_shape(node.dims),
                f"{layer.count_params():,}" if layer.weights and layer in distinct else "",
                _field_text(fields, node.name, len(model.input.dims) - 1),
                f"{products:,}" if products else "",
            ]
        )
    straight = not any(row[2] for row in rows)
    if straight:
        for row in (header, *rows):
            del row[2]
    weights = (weight for layer in model.layers if layer.trainable for weight in layer.weights)
    trainable = sum(weight.size for weight in weights if weight.learned)
    footer = f"{model.count_params():,} parameters, {trainable:,} of them trainable"
    footer += f"; {work:,} multiply-adds for each sample" if fixed else ""
    print_table(header, rows, text_columns=2 if straight else 3, footer=footer)
