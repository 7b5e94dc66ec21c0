"""Graphs as PyTorch, Keras and the model zoo write them, against ONNX Runtime."""

import numpy as np
import pytest
from compare import assert_close
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx_graphs import floats, run, weights, written

import pyconv

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)
pairs = st.lists(st.integers(1, 3), min_size=2, max_size=2)
auto_pads = st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
TO_FIRST, TO_LAST, END = [0, 3, 1, 2], [0, 2, 3, 1], 2**63 - 1
KERNEL = weights(4, 3, 3, 3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("import") / "model.onnx"


def check(path, build, shape=("n", 3, 7, 8), opset=17, channels_first=True):
    """Compares two samples, which ONNX Runtime takes one by one, and returns the model."""
    model = pyconv.load_model(written(path, build, shape, opset))
    x = weights(2, *(side if isinstance(side, int) else 9 for side in shape[1:]))
    y = np.concatenate([run(path, sample[None]) for sample in x])
    if channels_first:
        x, y = np.moveaxis(x, 1, -1), np.moveaxis(y, 1, -1)
    assert_close(model(x), y if len(model.output_shape) > 2 else y.reshape(2, -1))
    return model


def kinds(model):
    return " ".join(layer.name for layer in model.layers)


def batch_norm(g, x, channels):
    gamma, beta, mean, variance = weights(4, channels)
    return g.BatchNormalization(x, gamma, beta, mean, abs(variance), epsilon=0.01)


def pytorch_cnn(g):
    x = g.Div(g.Sub("x", weights(1, 3, 1, 1)), abs(weights(3, 1, 1)) + 1)
    x = g.Relu(batch_norm(g, g.Conv(x, KERNEL, weights(4), pads=[1] * 4), 4))
    x = g.Flatten(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]))
    g.Softmax(g.Gemm(g.Dropout(x, floats(0.25)), weights(5, 48), weights(5), transB=1), axis=1)


def test_a_pytorch_cnn_imports_and_trains(path):
    model = check(path, pytorch_cnn)
    assert kinds(model) == (
        "normalization conv2d batch_normalization re_lu max_pooling2d flatten dropout dense "
        "activation"
    )
    assert (model.input_shape, model.get_layer("dropout").rate) == ((None, 7, 8, 3), 0.25)
    model.seed = 0
    losses = model.fit(weights(5, 7, 8, 3), range(5), epochs=300, verbose=0).history["loss"]
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) / 2
    model.save(path.with_suffix(".pyconv"))


def test_the_zoos_old_mnist(path):
    def build(g):
        x = g.Add(g.Conv("x", weights(4, 1, 5, 5), auto_pad="SAME_UPPER"), weights(4, 1, 1))
        x = g.Reshape(g.MaxPool(g.Relu(x), kernel_shape=[3, 3], strides=[3, 3]), [1, 24])
        g.Add(g.MatMul(x, g.Reshape(weights(4, 2, 3, 10), [24, 10])), weights(1, 10))

    model = check(path, build, (1, 1, 7, 9), opset=8)
    assert kinds(model) == "conv2d re_lu max_pooling2d flatten dense"
    assert len(model.get_weights()) == 4  # the biases train


def test_a_keras_cnn_stays_channels_last(path):
    def build(g):
        x = g.Transpose(g.Add(g.Mul("x", floats(0.5)), weights(1, 1, 1, 6)), perm=TO_FIRST)
        x = g.Transpose(g.Conv(g.Cast(x, to=1), weights(4, 6, 3, 3)), perm=TO_LAST)
        batch = g.Slice(g.Cast(g.Shape(x), to=6), [0], [1], [0])
        x = g.Reshape(x, g.Concat(g.Cast(batch, to=7), [64], axis=0))
        g.Sigmoid(g.Add(g.MatMul(x, weights(64, 1)), weights(1)))

    model = check(path, build, ("n", 6, 6, 6), 15, channels_first=False)
    assert kinds(model) == "rescaling conv2d flatten dense activation"


def keras_upsampling(g):
    x = g.Reshape(g.Tile(g.Unsqueeze("x", [2]), [1, 1, 2, 1, 1]), [-1, 8, 5, 3])
    g.Reshape(g.Expand(g.Unsqueeze(x, [3]), [1, 1, 1, 3, 1]), [0, 8, 15, 3])


def keras_dense_on_pixels(g):
    x = g.MatMul(g.Reshape("x", [-1, 3]), weights(3, 2))
    g.Add(g.Reshape(x, g.Concat(g.Gather(g.Shape("x"), [0, 1, 2]), [2], axis=0)), weights(2))


def keras_same_max_pool(g):
    x = g.Pad(g.Transpose("x", perm=TO_FIRST), [0, 0, 0, 1, 0, 0, 1, 1], mode="edge")
    g.Transpose(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2]), perm=TO_LAST)


@pytest.mark.parametrize(
    ("build", "names"),
    [
        (keras_upsampling, "up_sampling2d"),
        (keras_dense_on_pixels, "dense"),
        (keras_same_max_pool, "max_pooling2d"),
        (lambda g: g.ReduceMax("x", axes=[1, 2], keepdims=0), "global_max_pooling2d"),
    ],
)
def test_keras_idioms(path, build, names):
    assert kinds(check(path, build, ("n", 4, 5, 3), channels_first=False)) == names


def view_by_batch(g):
    x = g.Conv("x", KERNEL)
    shape = g.Concat(g.Unsqueeze(g.Gather(g.Shape(x), 0), [0]), g.Constant(value_ints=[-1]), axis=0)
    x = g.Mul(batch_norm(g, g.Reshape(x, shape), 120), weights(120))
    g.Gemm(x, weights(120, 2), weights(1, 2), alpha=0.5, beta=2.0)


def flattened_branches(g):
    pooled = g.Flatten(g.GlobalMaxPool("x"))
    x = g.Concat(pooled, g.Flatten(g.Conv("x", KERNEL)), g.Flatten("x"), axis=1)
    g.MatMul(g.Tanh(x), weights(3 + 120 + 168, 2))


def squeezenet_head(g):
    g.Softmax(g.Conv(g.GlobalAveragePool(g.Dropout("x")), weights(5, 3, 1, 1)))


def residual_of_any_size(g):
    x = g.Sum("x", g.Conv("x", weights(3, 3, 3, 3), pads=[1] * 4), g.LeakyRelu("x"))
    g.Gemm(g.Reshape(g.ReduceMean(g.Sub(x, "x"), [-1, -2]), [-1, 3]), weights(3, 2))


def unpooled(g):
    x, indices = g.MaxPool("x", kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    g.MaxUnpool(g.Tanh(x), indices, kernel_shape=[2, 2], strides=[2, 2])


def resized(g, **attributes):
    g.Resize("x", "", floats([1, 1, 2, 3]), **attributes)


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (view_by_batch, {}),
        (flattened_branches, {}),
        (squeezenet_head, {"opset": 7}),
        (residual_of_any_size, {"opset": 20, "shape": ("n", 3, "h", "w")}),
        (unpooled, {"shape": ("n", 3, 6, 8)}),
        (lambda g: g.Gemm(g.Flatten("x"), weights(35, 2)), {"shape": ("n", 1, 5, 7)}),
        (lambda g: g.Gemm(g.Flatten("x"), weights(168, 2)), {}),
        (lambda g: g.Gemm("x", weights(6, 2)), {"shape": ("n", 6)}),
        (lambda g: g.MaxPool("x", kernel_shape=[2, 3]), {}),
        (lambda g: g.Softmax("x", axis=1), {}),
        (lambda g: g.Transpose(g.Softmax(g.Transpose("x", perm=TO_LAST)), perm=TO_FIRST), {}),
        (lambda g: g.Sub(floats(1), g.Mul(weights(3, 1, 1), g.Clip("x", floats(0)))), {}),
        (lambda g: g.Mul(g.Add("x", floats(1)), floats(-2)), {}),
        (lambda g: g.Add("x", "x"), {}),
        (lambda g: g.Pad("x", [0, 0, 1, -2, 0, 0, 0, 3]), {}),
        (lambda g: g.Pad("x", pads=[0, 0, 1, 2, 0, 0, 0, 3]), {"opset": 9}),
        (lambda g: g.Slice("x", [-5, 1], [6, END], [2, -1]), {}),
        (lambda g: g.Slice("x", [1], [-2], [3]), {"shape": ("n", 3, "h", "w")}),
        (lambda g: g.Upsample("x", scales=[1.0, 1.0, 2.0, 3.0]), {"opset": 7}),
        (lambda g: g.Resize("x", "", "", [1, 3, 14, 8], mode="linear"), {}),
        (
            lambda g: resized(g, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
            {},
        ),
        (lambda g: resized(g, coordinate_transformation_mode="pytorch_half_pixel"), {}),
    ],
)
def test_graphs(path, build, options):
    check(path, build, **options)


def padding(draw, size):
    if (auto_pad := draw(auto_pads)) != "NOTSET":
        return {"auto_pad": auto_pad}
    return {"pads": [draw(st.integers(0, side - 1)) for side in size * 2]}


@seeded
@given(st.data(), st.sampled_from(["MaxPool", "AveragePool"]), pairs, pairs)
def test_pools(path, data, operator, size, strides):
    options = {"kernel_shape": size, "strides": strides, **padding(data.draw, size)}
    if "pads" in options:
        options["ceil_mode"] = data.draw(st.integers(0, 1))
    else:  # ONNX Runtime pads by negative amounts where windows leave gaps
        assume(np.less_equal(strides, size).all())
    if operator == "AveragePool":
        options["count_include_pad"] = data.draw(st.integers(0, 1))
    check(path, lambda g: getattr(g, operator)("x", **options), opset=19)


@seeded
@given(st.data(), st.sampled_from(["Conv", "ConvTranspose"]), pairs, pairs, pairs)
def test_convolutions(path, data, operator, size, strides, dilations):
    options = {"strides": strides, **padding(data.draw, size)}
    if "pads" in options:
        options["dilations"] = dilations
        if operator == "ConvTranspose":
            options["output_padding"] = [data.draw(st.integers(0, step - 1)) for step in strides]
    else:
        assume(np.less_equal(strides, size).all())
    check(path, lambda g: getattr(g, operator)("x", weights(3, 3, *size), weights(3), **options))


@pytest.mark.parametrize("wanted", [[14, 16], [15, 17], [13, 14]])
def test_a_transposed_convolutions_output_shape(path, wanted):
    kernel = weights(3, 2, 3, 3)
    check(path, lambda g: g.ConvTranspose("x", kernel, strides=[2, 2], output_shape=wanted))


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda g: g.Elu(g.LRN("x", size=3)), "'Elu', 'LRN'"),
        (lambda g: g.Relu(g.LogSoftmax("x", axis=1)), "LogSoftmax, which must come last"),
        (lambda g: g.Relu("x", domain="my.ops"), "my.ops.Relu"),
        (lambda g: g.Relu("x", ceiling=6.0), "Relu.*attribute 'ceiling'"),
        (lambda g: g.Conv("x", weights(3, 1, 3, 3), group=3), "Conv.*group is 3"),
        (lambda g: g.Conv("x", g.Relu("x")), "Conv.*not a constant"),
        (lambda g: g.Conv(g.Transpose(g.Conv("x", KERNEL), perm=[0, 1, 3, 2]), KERNEL), "Conv"),
        (lambda g: g.MaxPool("x", kernel_shape=[2, 2], dilations=[2, 2]), "dilations"),
        (lambda g: g.Gemm(g.Flatten("x"), weights(1, 2), transA=1), "transA"),
        (lambda g: g.Softmax(g.Conv("x", KERNEL)), "Softmax.*axis -1"),
        (lambda g: g.Concat(g.Conv("x", KERNEL), g.Conv("x", KERNEL), axis=2), "Concat.*axis 2"),
        (lambda g: g.Mul("x", g.Sigmoid("x")), "Mul.*one constant"),
        (lambda g: g.Add("x", g.GlobalAveragePool("x")), "Add.*broadcast"),
        (lambda g: g.Sub("x", weights(3, 7, 8)), r"Sub.*\(3, 7, 8\)"),
        (lambda g: g.Div(floats(1), "x"), "Div"),
        (lambda g: g.Clip("x", floats(0), floats(6)), "Clip.*max is 6"),
        (lambda g: g.Pad("x", [0, 0, 1, 1] * 2, mode="reflect"), "Pad.*mode is 'reflect'"),
        (lambda g: g.Pad("x", [0, 0, 1, 1] * 2, floats(1)), "Pad.*value is 1"),
        (lambda g: g.Conv(g.Pad("x", [0, 0, 1, 1] * 2, mode="edge"), KERNEL), "Pad whose mode"),
        (lambda g: g.Slice("x", [0], [9], [2], [2]), "Slice.*steps"),
        (lambda g: g.Slice(g.Conv("x", KERNEL), [0], [2], [1]), "Slice.*channels"),
        (lambda g: g.Resize("x", "", floats([1, 1, 1.5, 2])), "Resize.*scales"),
        (lambda g: resized(g, mode="cubic"), "mode is 'cubic'"),
        (lambda g: resized(g, coordinate_transformation_mode="align_corners"), "align_corners"),
        (lambda g: g.ReduceMean("x", axes=[1]), "ReduceMean.*axes"),
        (lambda g: g.Reshape("x", [1, 3, 8, 7]), "Reshape"),
        (lambda g: g.Flatten(g.Conv("x", KERNEL)), "ends in a Flatten"),
        (lambda g: g.Cast("x", to=7), "Cast.*INT64"),
        (lambda g: g.Sqrt("x"), "Sqrt"),
    ],
)
def test_the_rest_is_refused_by_name(path, build, named):
    with pytest.raises(ValueError, match=named):
        pyconv.load_model(written(path, build))


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.Slice("x", [0], [5], [2]),
        lambda g: g.Resize("x", "", "", [1, 3, 14, 14]),
        lambda g: g.Div("x", g.Cast(g.Gather(g.Shape("x"), 2), to=1)),
        lambda g: g.Conv("x", KERNEL, strides=[2, 2], auto_pad="SAME_LOWER"),
    ],
)
def test_what_depends_on_a_free_size_is_refused(path, build):
    with pytest.raises(ValueError, match="fixed size"):
        pyconv.load_model(written(path, build, ("n", 3, "h", "w")))
