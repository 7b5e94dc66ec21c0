"""Groups, gates, normalisation and signals as PyTorch writes them, against ONNX Runtime."""

import warnings

import numpy as np
import onnx
import pytest
from compare import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.backend.test.case.node import collect_testcases
from onnx_graphs import check_import, floats, kinds, weights, written

import pyconv
from pyconv import models

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)
TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
IMAGES, FREE, SIGNALS = ("n", 6, 7, 8), ("n", 6, "h", "w"), ("n", 6, 12)
ROOT, SIXTH, HALF, ONE = floats(2**0.5), floats(1 / 6), floats(0.5), floats(1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("modern") / "model.onnx"


def test_the_onnx_packages_grouped_cases(path):
    with warnings.catch_warnings(action="ignore"):  # it computes the cases of every operator
        cases = [case for case in collect_testcases("ConvTranspose") if "group" in case.name]
    assert len(cases) >= 2
    for case in cases:
        (((x, kernel), (y,)),) = case.data_sets
        case.model.graph.initializer.append(onnx.numpy_helper.from_array(kernel, "W"))
        onnx.save(case.model, path)
        assert_close(pyconv.load_model(path)(np.moveaxis(x, 1, -1)), np.moveaxis(y, 1, -1))


@pytest.mark.parametrize(
    ("sides", "kernel", "options", "kind"),
    [
        pytest.param((6,), (6, 2, 3), {}, "conv1d", id="Conv1d_groups"),
        pytest.param((6, 5), (6, 2, 3, 2), {}, "conv2d", id="Conv2d_groups"),
        *(
            pytest.param((6, 6), (filters, 1, 3, 3), options, "depthwise_conv2d", id=name)
            for name, filters, options in [
                ("Conv2d_depthwise", 4, {}),
                ("Conv2d_depthwise_padded", 4, {"pads": [1] * 4}),
                ("Conv2d_depthwise_strided", 4, {"strides": [2, 2]}),
                ("Conv2d_depthwise_with_multiplier", 8, {}),
            ]
        ),
    ],
)
def test_onnxs_cases_from_pytorch(path, sides, kernel, options, kind):
    """Their shapes and attributes. The package no longer ships their files."""

    def build(g):
        g.Conv("x", weights(*kernel), weights(kernel[0]), group=4 // kernel[1], **options)

    assert kinds(check_import(path, build, ("n", 4, *sides), opset=7)) == kind


@seeded
@given(st.data(), st.sampled_from(["Conv", "ConvTranspose"]), st.sampled_from([1, 2, 3, 6]))
def test_convolutions_in_groups(path, data, operator, groups):
    shape, each = data.draw(st.sampled_from([IMAGES, SIGNALS])), data.draw(st.integers(1, 3))
    size, strides, dilations = ([data.draw(st.integers(1, 3)) for _ in shape[2:]] for _ in range(3))
    options = {"group": groups, "strides": strides, "dilations": dilations}
    options["pads"] = [data.draw(st.integers(0, side - 1)) for side in size * 2]
    channels = (groups * each, 6 // groups) if operator == "Conv" else (6, each)
    if operator == "ConvTranspose":
        options["output_padding"] = [data.draw(st.integers(0, step - 1)) for step in strides]
    arrays = weights(*channels, *size), weights(groups * each)
    check_import(path, lambda g: getattr(g, operator)("x", *arrays, **options), shape)


def ramp(g, x, shift=3):
    return g.Clip(g.Add(x, floats(shift)), floats(0), floats(6))


def erf(g, x, root=ROOT):
    return g.Add(g.Erf(g.Div(x, root)), ONE)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("silu", lambda g, x: g.Mul(x, g.Sigmoid(x))),
        ("silu", lambda g, x: g.Mul(g.Sigmoid(x), x)),
        ("hard_sigmoid", lambda g, x: g.HardSigmoid(x, alpha=1 / 6)),
        ("hard_sigmoid", lambda g, x: g.Div(ramp(g, x), floats(6))),
        ("hard_sigmoid", lambda g, x: g.Clip(g.Add(g.Mul(x, SIXTH), HALF), floats(0), ONE)),
        ("hard_silu", lambda g, x: g.HardSwish(x)),
        ("hard_silu", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))),
        ("hard_silu", lambda g, x: g.Div(g.Mul(x, ramp(g, x)), floats(6))),
        ("hard_silu", lambda g, x: g.Mul(g.Mul(SIXTH, ramp(g, x)), x)),
        ("gelu", lambda g, x: g.Gelu(x)),
        ("gelu", lambda g, x: g.Mul(g.Mul(x, erf(g, x)), HALF)),
        ("gelu", lambda g, x: g.Mul(g.Mul(HALF, x), erf(g, x))),
        ("gelu", lambda g, x: g.Mul(x, g.Mul(HALF, erf(g, x)))),
        ("gelu", lambda g, x: g.Mul(x, g.Add(HALF, g.Mul(HALF, g.Erf(g.Mul(x, 1 / ROOT)))))),
        ("elu", lambda g, x: g.Elu(x)),
        ("relu6", lambda g, x: g.Clip(x, floats(0), floats(6))),
    ],
)
def test_an_activation_becomes_one_layer(path, name, build):
    model = check_import(path, lambda g: build(g, g.Conv("x", 3 * weights(6, 6, 1, 1))), FREE, 20)
    assert [layer.activation for layer in model.layers] == ["linear", name]


def shared_gate(g):
    gate = g.Sigmoid("x")
    g.Add(g.Mul("x", gate), gate)


@pytest.mark.parametrize(
    "build",
    [
        shared_gate,
        lambda g: g.Mul("x", g.Sigmoid(g.Mul("x", floats(1.702)))),
        lambda g: g.Mul("x", g.HardSigmoid("x")),
        lambda g: g.Mul("x", g.HardSigmoid("x", alpha=1 / 6, beta=0.4)),
        lambda g: g.Div(g.Mul("x", ramp(g, "x", 2.9)), floats(6)),
        lambda g: g.Div(g.Mul(g.Tanh("x"), ramp(g, "x")), floats(6)),
        lambda g: g.Mul(ramp(g, "x"), floats(0.16)),
    ],
)
def test_what_only_resembles_an_activation_is_right(path, build):
    check_import(path, build, IMAGES)


def layer_norm(g, x, axis=-1, power=2):
    centred = g.Sub(x, g.ReduceMean(x, axes=[axis]))
    variance = g.ReduceMean(g.Pow(centred, floats(power)), axes=[axis])
    return g.Div(centred, g.Sqrt(g.Add(variance, floats(0.01))))


def group_norm(g, x, groups=2, scale=1, shift=0):
    own = (np.full(groups, 1, np.float32) * value for value in (scale, shift))
    unit = g.InstanceNormalization(g.Reshape(x, [0, groups, -1]), *own, epsilon=0.01)
    return g.Reshape(unit, g.Shape(x))


def affine(g, x, *shape):
    return g.Add(g.Mul(x, weights(*shape)), 1 - weights(*shape))


@pytest.mark.parametrize(
    ("kind", "build", "shape", "opset"),
    [
        ("layer", lambda g: affine(g, layer_norm(g, "x", 1), 6, 1, 1), FREE, 11),
        ("layer", lambda g: affine(g, layer_norm(g, "x"), 6), ("n", 6), 11),
        ("layer", lambda g: g.LayerNormalization("x", *weights(2, 6)), ("n", 6), 17),
        ("group", lambda g: affine(g, group_norm(g, "x"), 6, 1, 1), FREE, 11),
        ("group", lambda g: affine(g, group_norm(g, "x", 1), 6, 1, 1), IMAGES, 11),
        ("group", lambda g: group_norm(g, "x", 3, *weights(2, 3)), IMAGES, 11),
        ("group", lambda g: g.InstanceNormalization("x", *weights(2, 6)), FREE, 11),
        ("group", lambda g: g.GroupNormalization("x", *weights(2, 3), num_groups=3), IMAGES, 18),
        ("group", lambda g: g.GroupNormalization("x", *weights(2, 6), num_groups=3), IMAGES, 21),
    ],
)
def test_a_normalisation_becomes_one_layer_that_trains(path, kind, build, shape, opset):
    model = check_import(path, build, shape, opset)
    assert kinds(model) == f"{kind}_normalization"
    assert [weight.shape for weight in model.get_weights()] == [(6,), (6,)]


def convnext(g):
    def mlp(x):
        x = g.Add(g.MatMul(affine(g, layer_norm(g, x), 6), weights(6, 9)), weights(9))
        return g.MatMul(g.Mul(g.Mul(x, erf(g, x)), HALF), weights(9, 6))

    x = g.Transpose(g.Conv("x", weights(6, 1, 3, 3), group=6, pads=[1] * 4), perm=TO_LAST)
    x = g.Add(g.Mul(g.Transpose(mlp(x), perm=TO_FIRST), weights(6, 1, 1)), "x")
    # The pool's change of strides, as the newer exporter writes it.
    starts = g.Mul(g.Range(0, g.Squeeze(g.Shape("x", end=1)), 1), 6)
    places = g.Add(g.Unsqueeze(starts, [1, 2, 3]), np.arange(6).reshape(1, 6, 1, 1))
    x = g.Gather(g.Reshape(g.ReduceMean(x, axes=[-1, -2]), [-1]), places)
    x = g.LayerNormalization(g.Transpose(x, perm=TO_LAST), weights(6))
    g.Gemm(g.Flatten(x), weights(6, 4))


def excited(g):
    x = g.Conv("x", weights(6, 1, 3, 3), group=6)
    gate = g.Relu(g.Conv(g.ReduceMean(x, axes=[2, 3]), weights(4, 6, 1, 1)))
    x = g.Mul(x, g.HardSigmoid(g.Conv(gate, weights(6, 4, 1, 1)), alpha=1 / 6))
    g.Gemm(g.Flatten(g.GlobalAveragePool(x)), weights(6, 4))


def signals(g):
    x = g.MaxPool(g.Conv("x", weights(4, 3, 3), group=2, pads=[2, 0]), kernel_shape=[2])
    x = g.AveragePool(affine(g, group_norm(g, x), 4, 1), kernel_shape=[3], strides=[2])
    x = g.Squeeze(g.ReduceMean(g.Unsqueeze(x, [-2]), axes=[-1, -2]), [-2])
    g.Gemm(g.Flatten(x), weights(4, 4))


@pytest.mark.parametrize(
    ("build", "shape", "names"),
    [
        (
            convnext,
            FREE,
            (
                "depthwise_conv2d layer_normalization dense activation dense_1 rescaling add "
                "global_average_pooling2d layer_normalization_1 dense_2"
            ),
        ),
        (
            excited,
            FREE,
            (
                "depthwise_conv2d global_average_pooling2d dense re_lu dense_1 activation multiply "
                "global_average_pooling2d_1 dense_2"
            ),
        ),
        (
            signals,
            ("n", 6, "length"),
            (
                "conv1d max_pooling1d group_normalization average_pooling1d "
                "global_average_pooling1d dense"
            ),
        ),
    ],
)
def test_a_block_imports_and_trains_under_a_new_head(path, build, shape, names):
    imported = check_import(path, build, shape)
    assert kinds(imported) == names
    model, before = models.with_new_head(imported, 3), imported.get_weights()[0]
    model.compile(pyconv.optimizers.Adam(0.02))
    x = weights(3, *(side or 9 for side in model.input_shape[1:]))
    losses = model.fit(x, range(3), epochs=100, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert (model.get_weights()[0] != before).any()


def expanded_gate(g):
    gate = g.Gemm(g.Flatten(g.GlobalMaxPool("x")), weights(6, 6))
    g.Mul(g.Expand(g.Reshape(gate, [-1, 6, 1, 1]), g.Shape("x")), "x")


def enlarged(g, x, *scales, grid="align_corners"):
    return g.Resize(
        x, "", floats([1, 1, *scales]), mode="linear", coordinate_transformation_mode=grid
    )


def signal(g):
    return g.Conv("x", weights(4, 6, 3))


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (expanded_gate, FREE),
        (lambda g: g.Mul(g.Conv("x", weights(1, 6, 1, 1)), "x"), FREE),
        (lambda g: g.Mul("x", "x"), IMAGES),
        (lambda g: enlarged(g, "x", 2, 3), FREE),
        (lambda g: enlarged(g, g.GlobalAveragePool("x"), 7, 8), IMAGES),
        (lambda g: g.Conv(g.GlobalMaxPool("x"), weights(6, 1, 3, 3), group=6, pads=[1] * 4), FREE),
        (lambda g: g.ReduceMean(g.Reshape("x", [0, 6, -1]), axes=[2], keepdims=0), FREE),
        (lambda g: g.Conv("x", weights(4, 1, 3)), ("n", 1, 12)),
        (lambda g: g.Conv(g.Pad("x", [0, 0, 2, 0, 0, -1]), weights(4, 6, 3)), SIGNALS),
        (
            lambda g: g.Conv(g.Squeeze(g.Conv("x", weights(4, 6, 7, 1)), [2]), weights(2, 4, 3)),
            IMAGES,
        ),
        (lambda g: g.Gemm(g.Flatten(signal(g)), weights(40, 2)), SIGNALS),
        (lambda g: enlarged(g, g.Slice(signal(g), [1], [-2], [2]), 3, grid="half_pixel"), SIGNALS),
        (lambda g: g.AveragePool("x", kernel_shape=[3], pads=[1, 1], count_include_pad=1), SIGNALS),
        (lambda g: g.MaxPool("x", kernel_shape=[3], strides=[2], ceil_mode=1), SIGNALS),
    ],
)
def test_graphs(path, build, shape):
    check_import(path, build, shape)


def test_a_keras_reshape_before_a_convolution(path):
    def build(g):
        x = g.Transpose(g.Reshape(g.MatMul("x", weights(6, 24)), [-1, 2, 3, 4]), perm=TO_FIRST)
        g.Transpose(g.ConvTranspose(x, weights(4, 2, 2, 2)), perm=TO_LAST)

    model = check_import(path, build, ("n", 6), channels_first=False)
    assert kinds(model) == "dense reshape conv2d_transpose"


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda g, x: g.Gelu(x, approximate="tanh"), "Gelu.*approximate is 'tanh'"),
        (lambda g, x: g.Elu(x, alpha=0.5), "Elu.*alpha is 0.5"),
        (lambda g, x: g.Mul(g.Mul(x, erf(g, x, floats(1.414))), HALF), "Erf.*part of GELU"),
        (lambda g, x: g.Mul(g.Mul(g.Relu(x), erf(g, x)), HALF), "Erf"),
        (lambda g, x: g.Mul(g.Mul(x, erf(g, x)), HALF.reshape([1] * 5)), "Erf"),
        (lambda g, x: g.Add(g.Mul(g.Mul(x, e := erf(g, x)), HALF), e), "Erf"),
        (lambda g, x: g.Mul(x, g.Sigmoid(x), odd=1), "Mul.*attribute 'odd'"),
        (layer_norm, r"ReduceMean.*axes is \[-1\]"),
        (lambda g, x: layer_norm(g, x, 1, power=4), "ReduceMean"),
        (lambda g, x: g.LayerNormalization(x, weights(6, 7, 8), axis=1), "more than the channels"),
        (lambda g, x: group_norm(g, x, 4), "Reshape"),
        (lambda g, x: g.InstanceNormalization(x, *weights(2, 3)), r"shapes \(3,\)"),
        (lambda g, x: g.GroupNormalization(x, *weights(2, 4), num_groups=4), "4 equal groups"),
        (lambda g, x: g.Conv(x, weights(4, 2, 3, 3), group=3), "6 channels and group 3"),
        (lambda g, x: g.Conv(g.Unsqueeze(x, [2]), weights(6, 3, 1, 1, 1), group=2), "1-D and 2-D"),
        (lambda g, x: g.Mul(x, g.Transpose(x, perm=[0, 1, 3, 2])), "Mul.*differ in layout"),
        (lambda g, x: g.Mul(y := g.GlobalMaxPool(x), g.Transpose(y, perm=TO_LAST)), "Mul"),
        (lambda g, x: g.Div(x, g.Sigmoid(x)), "Div"),
        (
            lambda g, x: g.Gather(g.Reshape(g.GlobalMaxPool(x), [-1]), [[1, 0, 2, 3, 4, 5]]),
            "Gather",
        ),
        (lambda g, x: g.Reshape(g.GlobalMaxPool(x), [-1, 1, 2, 3]), "ends in a Reshape"),
        (lambda g, x: g.ReduceMean(x, [0, 2, 3]), "ReduceMean"),
    ],
)
def test_the_rest_is_refused_by_name(path, build, named):
    written(path, lambda g: build(g, g.Conv("x", weights(6, 6, 1, 1))), IMAGES, 20)
    with pytest.raises(ValueError, match=named):
        pyconv.load_model(path)
