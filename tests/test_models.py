"""Building models, and what they tell of themselves."""

import numpy as np
import pytest
from compare import Case, assert_close, assert_same_arrays, behind_a_conv, chain
from networks import classifier, graph, residual, stripes, u_shaped, unpooling
from numpy.testing import assert_array_equal
from reference import Twin

import pyconv
from pyconv import layers


def test_every_way_to_build_gives_the_same_model():
    x, _ = stripes(2)

    def stack(**first):
        return [layers.Conv2D(4, 3, **first), layers.Conv2D(2, 3)]

    added = pyconv.Sequential(seed=0)
    for item in pyconv.Input((8, 8, 1)), *stack():
        added.add(item)
    first, second = stack()
    for model in [
        added,
        pyconv.Sequential(stack(input_shape=(8, 8, 1)), seed=0),
        pyconv.Sequential(stack(), seed=0),
        graph((8, 8, 1), lambda inputs: second(first(inputs))),
    ]:
        assert_array_equal(model(x), chain((8, 8, 1), *stack())(x))
        assert [layer.name for layer in model.layers] == ["conv2d", "conv2d_1"]


def test_layers_have_the_names_of_keras():
    stack = {
        "conv2d_transpose": layers.Conv2DTranspose(2, 2),
        "up_sampling2d": layers.UpSampling2D(),
        "zero_padding2d": layers.ZeroPadding2D(),
        "leaky_re_lu": layers.LeakyReLU(),
        "global_average_pooling2d": layers.GlobalAveragePooling2D(),
    }
    model = chain((4, 4, 1), *stack.values())
    assert {name: model.get_layer(name) for name in stack} == stack


def test_kernels_start_glorot_uniform_and_biases_at_zero():
    kernel, bias = chain((8, 8, 30), layers.Conv2D(50, 3)).get_weights()
    limit = (6 / (9 * 30 + 9 * 50)) ** 0.5
    assert np.quantile(kernel / limit, [0, 0.25, 1]) == pytest.approx([-1, -0.5, 1], abs=0.03)
    assert not bias.any()


@pytest.mark.parametrize("connect", [residual, u_shaped, unpooling])
def test_a_model_inside_a_sequential_matches_the_twin(connect):
    case = Case(lambda: behind_a_conv((8, 4, 2), graph((8, 4, 2), connect), layers.Dense(2)))
    case.check()
    case.check_step()


def test_a_new_head_trains_on_a_frozen_base():
    x, y = stripes()
    base = classifier(layers.BatchNormalization(), classes=6, activation="tanh")
    features, weights = base(x), base.get_weights()
    base.trainable = False
    model = pyconv.Sequential([base, head := layers.Dense(3)], seed=0)
    model.fit(x, y, epochs=2, verbose=0)
    kernel, bias = head.get_weights()
    assert bias.any()
    assert_close(model(x), features @ kernel + bias)
    assert_same_arrays(base.get_weights(), weights)
    assert_array_equal(base(x), features)


def test_a_base_still_predicts_from_its_weights_after_training_inside_another_model():
    x, y = stripes()
    base = classifier(classes=6, activation="tanh")
    base(x)
    model = pyconv.Sequential([base, layers.Dense(3)], seed=0)
    model.fit(x, y, verbose=0)
    for each in base, model:
        assert_close(each(x), Twin(each).predict(x))


def test_segmentation_scores_pool_all_pixels_of_each_class():
    truth = np.array([[0, 0, 0, 1], [1, 2, 255, 0]]).reshape(2, 2, 2)
    answer = np.array([[0, 0, 1, 1], [1, 0, 2, 0]]).reshape(2, 2, 2)
    model = chain((2, 2, 3), layers.Activation("softmax"))
    model.compile("adam", pyconv.losses.SparseCategoricalCrossentropy(ignore_class=255))
    result = model.evaluate(np.eye(3)[answer], truth, batch_size=1, verbose=0)
    assert result.loss == pytest.approx(np.log(np.e + 2) - 5 / 7)
    assert result.accuracy == pytest.approx(5 / 7)
    assert result.iou == pytest.approx([3 / 5, 2 / 3, 0])
    assert result.dice == pytest.approx([3 / 4, 4 / 5, 0])
    assert result.mean_iou == pytest.approx((3 / 5 + 2 / 3) / 3)


def test_summary_gives_parameters_receptive_fields_and_multiply_adds(capsys):
    classifier(layers.BatchNormalization(name="[red]norm")).summary()
    text = capsys.readouterr().out
    rows = {words[0]: words[1:] for line in text.splitlines() if (words := line.split())}
    assert rows["conv2d"] == ["Conv2D", "6×6×4", "40", "3×3", "1,296"]
    assert rows["[red]norm"] == ["BatchNormalization", "6×6×4", "16", "3×3"]
    assert rows["max_pooling2d"] == ["MaxPooling2D", "3×3×4", "4×4"]
    assert rows["dense"] == ["Dense", "3", "111", "all", "108"]
    assert "167 parameters, 159 of them trainable; 1,404 multiply-adds" in text


def test_summary_names_the_sources_of_a_skip(capsys):
    graph((None, None, 3), u_shaped).summary()
    assert "conv2d_transpose, re_lu" in capsys.readouterr().out


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("algorithm", ["direct", "winograd2", "winograd4", "winograd6"])
def test_profile_shows_the_forced_algorithm_and_changes_nothing(
    training, algorithm, capsys, monkeypatch
):
    monkeypatch.setattr("pyconv.training.profiling._SECONDS", 0)
    model = classifier(layers.Conv2D(16, 3), layers.BatchNormalization())
    before = model.get_weights()
    with pyconv.engine.forced(algorithm=algorithm):
        timings = model.profile(4, training=training)
    methods = " ".join(timing.algorithm for timing in timings).lower()
    assert ("winograd" in methods) == (algorithm != "direct")
    assert any(timing.phase == "backward" for timing in timings) == training
    assert sum(timing.share for timing in timings) == pytest.approx(1)
    assert "conv2d_1" in capsys.readouterr().out
    assert_same_arrays(model.get_weights(), before)
