"""Build a network from Keras's vocabulary, which pyconv shares."""

from typing import Any, ClassVar

from .base import Engine
from .workload import BATCH_NORM_EPSILON, Array, Dims, Layer, Workload


def build(library: Any, workload: Workload, head: str = "linear", **options: Any) -> Any:
    """Return a model of `keras` or `pyconv`, whose last layer has the activation `head`."""
    x = inputs = library.Input(workload.input_dims)
    kept = []
    for layer in workload.layers:
        if layer.kind == "keep":
            kept.append(x)
        elif layer.kind == "join":
            x = library.layers.Concatenate()([x, kept.pop()])
        else:
            activation = head if layer is workload.layers[-1] else layer.activation
            for part in _parts(library, layer, activation):
                x = part(x)
    return library.Model(inputs, x, **options)


class KerasEngine(Engine):
    """What TensorFlow and JAX have in common. The model gives logits."""

    library: ClassVar[Any]

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self.model = build(self.library, workload)
        self.model.set_weights(workload.weights())

    def images(self, x: Array) -> Any:
        return self.library.ops.convert_to_tensor(x)

    def labels(self, y: Array) -> Any:
        y = y[..., None].astype("float32") if self.workload.binary else y.astype("int32")
        return self.library.ops.convert_to_tensor(y)

    def compile(self, learning_rate: float) -> None:
        """Make the model ready for `train_step`, with no metric to slow it."""
        losses, binary = self.library.losses, self.workload.binary
        loss = losses.BinaryCrossentropy if binary else losses.SparseCategoricalCrossentropy
        self.model.compile(self.library.optimizers.Adam(learning_rate), loss(from_logits=True))
        self.model.optimizer.build(self.model.trainable_variables)

    def probabilities(self, x: Any) -> Any:
        """Run the model and its head."""
        ops = self.library.ops
        return (ops.sigmoid if self.workload.binary else ops.softmax)(self.model(x, training=False))


def _parts(library: Any, layer: Layer, activation: str) -> list[Any]:
    layers, width = library.layers, layer.dims[-1]
    match layer.kind:
        case "max_pool":
            return [layers.MaxPooling2D(2)]
        case "average_pool":
            return [layers.AveragePooling2D(2)]
        case "global_pool":
            return [layers.GlobalAveragePooling2D()]
        case "up":
            return [layers.Conv2DTranspose(width, layer.kernel, strides=layer.stride)]
        case "dense":
            flatten = [layers.Flatten()] if len(layer.input_dims) > 1 else []
            return [*flatten, layers.Dense(width, activation=activation)]
    # At stride 2, "same" may pad one side more than the other. That is the same work, but not the
    # same numbers as PyTorch's even padding, which pyconv has to match.
    padding: str | Dims = "same" if any(layer.padding) else "valid"
    if any(layer.padding) and library.__name__ == "pyconv":
        padding = layer.padding
    conv = layers.Conv2D(
        width,
        layer.kernel,
        strides=layer.stride,
        padding=padding,
        use_bias=not layer.batch_norm,
        activation="linear" if layer.batch_norm else activation,
        **({"groups": layer.groups} if layer.groups > 1 else {}),  # which a baseline may lack
    )
    if not layer.batch_norm:
        return [conv]
    batch_norm = layers.BatchNormalization(epsilon=BATCH_NORM_EPSILON)
    return [conv, batch_norm, layers.Activation(activation)]
