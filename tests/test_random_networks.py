"""Seeded random layers and graphs against the twin."""

from compare import INSTRUCTION_SETS, Case, behind_a_conv, running_on
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import gated, graph, inverted_residual
from reference.windows import spans

from pyconv import layers
from pyconv.engine import forced

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

channels = st.sampled_from([1, 2, 3, 5, 8, 17, 33])
activations = st.sampled_from(["linear", "relu", "leaky_relu", "tanh", "relu6", "silu", "gelu"])
plans = st.fixed_dictionaries(
    {
        "algorithm": st.sampled_from([None, "direct", "winograd2", "winograd4", "winograd6"]),
        "fusion": st.sampled_from([True, False]),
        "split": st.sampled_from([None, "images", "rows", "channels"]),
    }
)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def paddings(most):
    return st.sampled_from(["valid", "same"]) | st.tuples(*(pairs(0, side) for side in most))


def check(draw, build):
    case = Case(build, [draw(st.integers(1, 5))])
    machine = running_on(draw(st.sampled_from(INSTRUCTION_SETS)), draw(st.integers(1, 3)))
    with machine, forced(**draw(plans)):
        case.check()
        case.check_step()


def image_for(draw, span, padding):
    """With same padding, the image may be smaller than the window."""
    least = (1, 1) if padding == "same" else span
    return *(side + draw(st.integers(0, 9)) for side in least), draw(channels)


def strides_or_dilation(draw):
    return {draw(st.sampled_from(["strides", "dilation_rate"])): draw(pairs(1, 3))}


@seeded
@given(st.data())
def test_convolution(data):
    draw = data.draw
    size, strides, dilation = draw(pairs(1, 7)), draw(pairs(1, 4)), draw(pairs(1, 3))
    padding, filters, use_bias = draw(paddings((4, 4))), draw(channels), draw(st.booleans())
    shape = image_for(draw, spans(size, dilation), padding)
    options = {"strides": strides, "padding": padding, "dilation_rate": dilation}
    check(
        draw,
        lambda: behind_a_conv(shape, layers.Conv2D(filters, size, use_bias=use_bias, **options)),
    )


@seeded
@given(st.data())
def test_grouped_convolution(data):
    draw = data.draw
    size, strides, dilation = draw(pairs(1, 7)), draw(pairs(1, 4)), draw(pairs(1, 3))
    padding, groups = draw(paddings((4, 4))), draw(st.sampled_from([2, 3, 17]))
    inputs, outputs = (groups * draw(st.sampled_from([1, 1, 1, 2, 5])) for _ in range(2))
    shape = *image_for(draw, spans(size, dilation), padding)[:2], inputs
    options = {"strides": strides, "padding": padding, "dilation_rate": dilation}
    check(
        draw, lambda: behind_a_conv(shape, layers.Conv2D(outputs, size, groups=groups, **options))
    )


@seeded
@given(st.data())
def test_square_convolution_with_activation_and_pool(data):
    draw = data.draw
    size, padding = draw(st.sampled_from([3, 5, 7])), draw(paddings((4, 4)))
    shape = image_for(draw, (size + 1, size + 1), "valid")
    filters, activation = draw(channels), draw(activations)

    def build():
        conv = layers.Conv2D(filters, size, padding=padding, activation=activation)
        return behind_a_conv(shape, conv, layers.MaxPooling2D(2))

    check(draw, build)


@seeded
@given(st.data())
def test_transposed_convolution(data):
    draw = data.draw
    size, filters = draw(pairs(1, 5)), draw(channels)
    options = strides_or_dilation(draw)
    options["padding"] = draw(paddings([(side - 1) // 2 for side in size]))
    shape = (*draw(pairs(1, 7)), draw(channels))
    check(draw, lambda: behind_a_conv(shape, layers.Conv2DTranspose(filters, size, **options)))


@seeded
@given(st.data(), st.sampled_from([layers.MaxPooling2D, layers.AveragePooling2D]))
def test_pool(data, pool):
    draw = data.draw
    size, strides = draw(pairs(1, 4)), draw(pairs(1, 4))
    padding = draw(paddings([side - 1 for side in size]))
    shape = image_for(draw, size, padding)
    check(draw, lambda: behind_a_conv(shape, pool(size, strides=strides, padding=padding)))


def like(x, other):
    return other if other.shape == x.shape else layers.Conv2D(x.shape[-1], 1)(other)


def unpooled(x, *_):
    pool = layers.MaxPooling2D(2)
    return layers.MaxUnpooling2D(pool)(layers.Conv2D(x.shape[-1], 3, padding="same")(pool(x)))


def rolled(x, *_):
    return layers.Cropping2D(((0, 1), (2, 0)))(layers.ZeroPadding2D(((1, 0), (0, 2)))(x))


# Each step keeps the sides, so that any earlier tensor can be its `other`.
STEPS = {
    "conv": lambda x, other, n: layers.Conv2D(n, 3, padding="same")(x),
    "conv relu": lambda x, other, n: layers.Conv2D(n, 3, padding="same", activation="relu")(x),
    "frozen conv": lambda x, other, n: layers.Conv2D(n, 3, padding="same", trainable=False)(x),
    "dense": lambda x, other, n: layers.Dense(n, activation="tanh")(x),
    "norm": lambda x, *_: layers.BatchNormalization()(x),
    "frozen norm": lambda x, *_: layers.BatchNormalization(trainable=False)(x),
    "relu": lambda x, *_: layers.ReLU()(x),
    "linear": lambda x, *_: layers.Activation("linear")(x),
    "add": lambda x, other, n: layers.Add()([x, like(x, other)]),
    "concatenate": lambda x, other, n: layers.Concatenate()([other, x]),
    "down and up": lambda x, *_: layers.UpSampling2D(2)(layers.MaxPooling2D(2)(x)),
    "transposed": lambda x, other, n: layers.Conv2DTranspose(n, 2, strides=2)(
        layers.AveragePooling2D(2)(x)
    ),
    "unpooled": unpooled,
    "rolled": rolled,
    "depthwise": lambda x, *_: layers.DepthwiseConv2D(3, padding="same")(x),
    "layer scale": lambda x, *_: layers.DepthwiseConv2D(1, trainable=False)(x),
    "separable": lambda x, other, n: layers.SeparableConv2D(n, 3, 1, "same", activation="elu")(x),
    "block": lambda x, other, n: inverted_residual(x, 2 * n, activation="hard_silu"),
    "gate": lambda x, other, n: gated(x, n),
    "multiply": lambda x, other, n: layers.Multiply()([x, like(x, other)]),
    "layer norm": lambda x, *_: layers.LayerNormalization(epsilon=0.1)(x),
    "group norm": lambda x, *_: layers.GroupNormalization(1)(x),
    "clip": lambda x, *_: layers.ReLU(0.7)(x),
    "silu": lambda x, *_: layers.Activation("silu")(x),
    "pool after a dip": lambda x, *_: layers.UpSampling2D(2)(
        layers.MaxPooling2D(2)(layers.Activation("gelu")(x))
    ),
    "channel dropout": lambda x, *_: layers.SpatialDropout2D(0.3)(x),
    "as a signal": lambda x, other, n: layers.Reshape((6, 10, n))(
        layers.Conv1D(n, 3, padding="causal")(layers.Reshape((60, -1))(x))
    ),
}
steps = st.tuples(
    st.sampled_from([*STEPS, *["add", "conv", "norm", "frozen norm"] * 2, "concatenate"]),
    st.integers(0, 9),
    st.sampled_from([2, 3, 9]),
)


@settings(seeded, max_examples=300)
@given(st.data(), st.lists(steps, min_size=3, max_size=9))
def test_graph_with_skips(data, recipe):
    def connect(x):
        made = [x]
        for name, skip, filters in recipe:
            made.append(STEPS[name](made[-1], made[skip % len(made)], filters))
        return layers.Conv2D(2, 1)(made[-1])

    check(data.draw, lambda: graph((6, 10, 3), connect))
