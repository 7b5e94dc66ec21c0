"""Runs of nodes that amount to exactly one layer.

Their nodes are also imported one by one, since others may read them. What nothing reads is dropped.
"""

from .... import layers
from ..node import OnnxNode
from ..patterns import match
from ..views import View
from . import normalizing
from .activations import WRITTEN_OUT

# A node that a run may hold is refused only once something else needs its result.
PARTS = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "Erf"),
    *("ReduceMean", "Reshape", "InstanceNormalization"),
}


def only_in_a_run(node: OnnxNode) -> View:
    """Erf, Pow, Sqrt and Reciprocal."""
    whole = "GELU" if node.operator == "Erf" else "a layer normalisation over the channels"
    raise ValueError(f"pyconv supports it on an image only as a part of {whole}.")


def merged(node: OnnxNode) -> View | None:
    """The layer for the run that this node ends, if it ends one."""
    for name, pattern in WRITTEN_OUT.items():
        if found := match(pattern, node):
            return node.then(found["x"], layers.Activation(name))
    if found := match(normalizing.LAYER_NORM, node):
        return normalizing.written_out_layer_norm(node, found)
    if found := match(normalizing.GROUP_NORM, node):
        return normalizing.written_out_group_norm(node, found)
    return None
