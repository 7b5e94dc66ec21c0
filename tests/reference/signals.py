"""The 1-D layers, as the twins of the 2-D ones on an image of one column."""

from types import SimpleNamespace

from . import layers
from .registry import Example, twin


def _example(*arguments, **settings):
    def connect(make, layers, x):
        return make()(layers.Reshape((-1, x.shape[-1]))(x))

    return Example(*arguments, connect=connect, fixed_size=True, **settings)


def _on_one_column(forward):
    def on_signals(run, layer, x, *weights):
        sizes = ("kernel_size", "pool_size", "strides", "dilation_rate")
        flat = SimpleNamespace(**{name: (getattr(layer, name, 1), 1) for name in sizes})
        flat.keepdims, flat.padding = True, getattr(layer, "padding", "valid")
        if flat.padding == "causal":
            flat.padding = (max(flat.kernel_size + flat.pool_size) - 1) * flat.dilation_rate[0], 0
        if not isinstance(flat.padding, str):
            flat.padding = flat.padding, (0, 0)
        columns = [weight[:, None] if weight.ndim > 1 else weight for weight in weights]
        y, backward = forward(run, flat, x[:, :, None], *columns)

        def reshaped(dy):
            pairs = zip(backward(dy.reshape(y.shape)), (x, *weights), strict=True)
            return [gradient.reshape(of.shape) for gradient, of in pairs]

        return y[:, :, 0] if getattr(layer, "keepdims", True) else y[:, 0, 0], reshaped

    return on_signals


twin(
    "Conv1D",
    _example(2, 3, activation="relu"),
    _example(2, 8, strides=3, padding="same", use_bias=False),
    _example(2, 3, dilation_rate=2, padding="causal"),
    _example(lambda n: 2 * n, 5, groups=lambda n: n, padding=(1, 2)),
)(_on_one_column(layers.conv))
for kind, windowed, whole in (
    ("Max", layers.max_pool, layers.global_max_pool),
    ("Average", layers.average_pool, layers.global_average_pool),
):
    twin(f"{kind}Pooling1D", _example(), _example(3, 2, "same"))(_on_one_column(windowed))
    twin(f"Global{kind}Pooling1D", _example(), _example(keepdims=True))(_on_one_column(whole))
