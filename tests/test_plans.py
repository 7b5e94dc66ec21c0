"""Each algorithm, fusion and split, forced, on odd shapes and short last batches."""

import numpy as np
import pytest
from compare import Case, assert_close, behind_a_conv, chain
from networks import graph, inverted_residual, residual, u_shaped, unpooling
from reference import Twin
from reference.windows import Winners

from pyconv import layers, optimizers
from pyconv.engine import forced
from pyconv.engine.loss import Criterion
from pyconv.engine.runner import Batch
from pyconv.engine.steps import base
from pyconv.training.step import Share, train_step

ALGORITHMS = ["direct", "winograd2", "winograd4", "winograd6"]
SPLITS = ["images", "rows", "channels"]
WINOGRAD = [(3, 2), (3, 4), (3, 6), (5, 2), (5, 4), (7, 2), (7, 4)]


@pytest.mark.parametrize(("size", "tile"), WINOGRAD)
@pytest.mark.parametrize(
    ("output", "channels", "filters", "padding"),
    [
        ((1, 1), 1, 1, "valid"),
        ((1, 2), 4, 5, "same"),
        ((3, 5), 15, 17, "valid"),
        ((12, 12), 16, 32, "same"),
        ((7, 13), 33, 7, "same"),
        ((11, 25), 3, 33, "valid"),
        ((9, 10), 8, 9, ((0, 2), (3, 1))),
        ((4, 5), 130, 70, "same"),
    ],
)
def test_winograd(size, tile, output, channels, filters, padding):
    sides = [side + (size - 1) * (padding == "valid") for side in output]
    case = Case(
        lambda: behind_a_conv((*sides, channels), layers.Conv2D(filters, size, padding=padding))
    )
    with forced(algorithm=f"winograd{tile}"):
        case.check_everywhere()


def conv(activation=None, filters=17, size=3, **settings):
    return layers.Conv2D(filters, size, activation=activation, **settings)


def pool():
    return layers.MaxPooling2D(2)


def norm(trainable=True):
    return layers.BatchNormalization(trainable=trainable)


FUSIONS = {
    "conv relu": lambda: [conv("relu")],
    "conv ReLU": lambda: [conv(padding="same"), layers.ReLU()],
    "conv LeakyReLU pool": lambda: [conv(), layers.LeakyReLU(0.1), pool()],
    "conv pool": lambda: [conv(use_bias=False), pool()],
    "conv pool ReLU": lambda: [conv(), pool(), layers.ReLU()],
    "conv relu pool": lambda: [conv("relu"), pool()],
    "conv tanh pool": lambda: [conv("tanh", padding="same"), pool()],
    "conv sigmoid pool": lambda: [conv("sigmoid", filters=3), pool()],
    "conv softmax pool": lambda: [conv("softmax", filters=3), pool()],
    "conv tanh ReLU": lambda: [conv("tanh"), layers.ReLU()],
    "5x5 relu pool": lambda: [conv("relu", 6, 5, padding="same"), pool()],
    "two filters pool": lambda: [conv("relu", 2, (2, 4), strides=(1, 2), padding="same"), pool()],
    "strided relu pool": lambda: [conv("relu", strides=2), pool()],
    "dilated relu pool": lambda: [conv("relu", dilation_rate=2), pool()],
    "conv relu same pool": lambda: [conv("relu"), layers.MaxPooling2D(2, padding="same")],
    "conv relu sliding pool": lambda: [conv("relu", 5), layers.MaxPooling2D(2, strides=1)],
    "conv norm": lambda: [conv(), norm()],
    "conv norm ReLU": lambda: [conv(padding="same"), norm(), layers.ReLU()],
    "conv norm ReLU pool": lambda: [conv(use_bias=False), norm(), layers.ReLU(), pool()],
    "conv relu norm pool": lambda: [conv("relu"), norm(), pool()],
    "conv frozen ReLU pool": lambda: [conv(), norm(False), layers.ReLU(), pool()],
    "all frozen": lambda: [conv(trainable=False, use_bias=False), norm(False), layers.ReLU()],
    "frozen conv norm": lambda: [conv(trainable=False), norm(), layers.ReLU()],
    "norm conv": lambda: [norm(), conv("relu", padding="same")],
    "rescaling conv": lambda: [layers.Rescaling(2, offset=1), conv("relu", padding="same")],
    "transposed norm ReLU": lambda: [layers.Conv2DTranspose(3, 2), norm(), layers.ReLU()],
    "dense norm ReLU": lambda: [layers.Dense(9), norm(), layers.ReLU()],
}


def check_each_plan(case, splits=(None,)):
    with forced(fusion=False):
        case.check()
    case.check_step()
    for algorithm in ALGORITHMS:
        for split in splits:
            with forced(algorithm=algorithm, fusion=True, split=split):
                try:
                    case.check_everywhere() if split is None else case.check_threads()
                except AssertionError as error:
                    error.add_note(f"with {algorithm=} and {split=}")
                    raise


@pytest.mark.parametrize("name", FUSIONS)
def test_fusion(name):
    case = Case(lambda: behind_a_conv((9, 13, 5), *FUSIONS[name]()), batches=(3, 1))
    check_each_plan(case, [None, *SPLITS])


@pytest.mark.parametrize("name", ["conv relu pool", "5x5 relu pool", "conv norm ReLU pool"])
@pytest.mark.parametrize("channels", [1, 3])
def test_fusion_in_a_first_layer(name, channels):
    case = Case(lambda: chain((7, 29, channels), *FUSIONS[name]()), batches=(3, 2))
    check_each_plan(case, [None, *SPLITS])


def whole_classifier(x):
    x = pool()(conv("relu", 6, 5, padding="same")(x))
    x = conv("relu", 18, padding="same")(x)
    x = pool()(layers.ReLU()(norm()(conv(filters=7)(x))))
    return layers.Dense(5)(layers.Dense(35, activation="relu")(layers.Flatten()(x)))


def both_sides_of_a_fusion(x):
    """Values that a fusion would drop are used again."""
    raw = conv(filters=4, padding="same")(x)
    normed = norm()(raw)
    rectified = layers.ReLU()(normed)
    total = layers.Add()([layers.UpSampling2D(2)(pool()(rectified)), rectified])
    return layers.Concatenate()([raw, normed, layers.ReLU()(total), total])


@pytest.mark.parametrize(
    "connect", [whole_classifier, residual, u_shaped, unpooling, both_sides_of_a_fusion]
)
def test_whole_network(connect):
    case = Case(lambda: graph((10, 14, 3), connect), batches=(5, 2))
    check_each_plan(case, [None, *SPLITS])


@pytest.mark.parametrize(
    ("shape", "batch"), [((61, 67, 3), 2), ((28, 28, 1), 37), ((150, 9, 20), 1)], ids=str
)
def test_the_planners_own_choices_on_a_larger_network(shape, batch):
    """Smooth layers, since this many values would always put one on a kink."""

    def build():
        return chain(
            shape,
            conv("tanh", 24),
            conv(filters=40, padding="same"),
            norm(),
            layers.AveragePooling2D(2),
            conv("tanh", 33, 5, padding="same"),
            conv("tanh", 16, strides=2),
            layers.Flatten(),
            layers.Dense(70, activation="tanh"),
        )

    Case(build, [batch]).check_everywhere()


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_splits_of_wide_layers(algorithm, split):
    case = Case(lambda: behind_a_conv((5, 6, 70), conv("tanh", 101), norm(), conv(filters=67)))
    with forced(algorithm=algorithm, split=split):
        case.check_threads()


class LargePoolCase(Case):
    """Ends in a ReLU and a pool over so many values that some are always on a kink.

    There the target is the prediction itself, so that no gradient depends on the branch taken.
    """

    def draw(self, shape, rng):
        x = rng.standard_normal(shape, np.float32)
        run = self.twin.run(x, training=True)
        winners = Winners(run.values[self.twin.graph[-3].name], (2, 2), (2, 2), "valid")
        unsure = ((winners.leads < 1e-3).sum(axis=3) > 1) | (abs(winners.largest) < 1e-3)
        return x, run.output + ~unsure * rng.normal(size=unsure.shape)


@pytest.mark.parametrize(
    ("shape", "batch", "make"),
    [
        ((75, 131, 3), 2, lambda: [conv(filters=32)]),
        ((28, 28, 1), 35, lambda: [conv(filters=6, size=5, padding="same")]),
        ((45, 51, 3), 2, lambda: [conv("tanh", 20), conv(filters=70, padding="same")]),
        ((16, 16, 3), 21, lambda: [conv("tanh", 6), conv(filters=16, size=5)]),
        ((35, 37, 3), 3, lambda: [conv("tanh", 33), conv(filters=40), norm()]),
    ],
    ids=["first", "thin", "inner", "5x5", "norm"],
)
def test_fused_pools_on_large_maps(shape, batch, make):
    case = LargePoolCase(lambda: chain(shape, *make(), layers.ReLU(), pool()), [batch])
    case.check_everywhere()
    for algorithm in ALGORITHMS:
        with forced(algorithm=algorithm):
            case.check()


def test_one_model_serves_more_batch_sizes_than_it_keeps_plans_for():
    sizes = [1, 17, *range(2, 14), 33, 1, 17]
    Case(lambda: chain((6, 7, 2), conv("relu", 3), pool(), layers.Dense(2)), sizes).check()


@pytest.mark.parametrize("connect", [residual, u_shaped])
def test_one_model_serves_any_image_size(connect):
    def build():
        return graph((None, None, 2), connect)

    cases = [Case(build, shape=(*sides, 2)) for sides in [(4, 6), (14, 10), (6, 4)]]
    model = cases[0].model()
    for case in cases:
        case.check(model)


@pytest.mark.parametrize("frozen", [[0], [0, 1], [1, 3], [3, 4], [0, 1, 3, 4, 6, 7]], ids=str)
def test_frozen_layers_have_no_gradients_and_keep_their_weights(frozen):
    def build():
        model = graph((7, 6, 2), residual)
        for index in frozen:
            model.layers[index].trainable = False
        return model

    check_each_plan(Case(build))


def check_on_processors(case, processors):
    with forced(processors=processors):
        case.check_threads(counts=(2, processors))
        case.check_step()


@pytest.mark.parametrize("processors", [2, 6, 12, 16])
@pytest.mark.parametrize("batch", [1, 3, 6, 35])
def test_plans_for_larger_and_smaller_machines(processors, batch):
    def connect(x):
        x = conv("tanh", 24, padding="same")(x)
        x = layers.Add()([x, norm()(conv(None, 24, 5, padding="same")(x))])
        x = conv("tanh", 136, strides=2)(conv("tanh", 128)(layers.AveragePooling2D()(x)))
        return layers.Dense(3)(layers.Dense(70, activation="tanh")(layers.Flatten()(x)))

    check_on_processors(Case(lambda: graph((22, 16, 3), connect), batches=(batch,)), processors)


@pytest.mark.parametrize("processors", [6, 12, 16])
@pytest.mark.parametrize("connect", [whole_classifier, residual, u_shaped, unpooling])
def test_whole_networks_on_larger_machines(connect, processors):
    check_on_processors(Case(lambda: graph((10, 14, 3), connect), batches=(17, 8, 2)), processors)


def mobile(x):
    return inverted_residual(layers.Conv2D(4, 1)(x), 9, activation="silu")


@pytest.mark.parametrize(
    "connect", [whole_classifier, residual, u_shaped, both_sides_of_a_fusion, mobile]
)
def test_scaling_again_for_the_backward_pass(monkeypatch, connect):
    monkeypatch.setattr(base, "_RECOMPUTED_FLOATS", 1)
    check_each_plan(Case(lambda: graph((10, 14, 3), connect), batches=(5,)), [None, *SPLITS])


@pytest.mark.parametrize("split", [None, *SPLITS])
@pytest.mark.parametrize("connect", [whole_classifier, residual, u_shaped, mobile])
def test_a_step_in_segments_as_under_mpi(connect, split):
    """Two processes with the same samples take the step that one would."""

    def gather(local, gathered):
        gathered.reshape(2, -1)[:] = local

    def add_up(measured):
        measured *= 2

    case = Case(lambda: graph((10, 14, 3), connect), batches=(5,))
    x, y, *_ = case.batches[0]
    with forced(split=split):
        alone, shared = (case.model(optimizers.SGD(0.5)) for _ in range(2))
    criterion, terms = Criterion("squared_error", False), y[..., 0].size
    share = Share(0.5, 0, 2, gather, add_up)
    expected = train_step(alone, Batch(x, y), criterion, terms)
    assert_close(train_step(shared, Batch(x, y), criterion, 2 * terms, share=share)[0], expected[0])
    for ours, theirs in zip(shared.get_weights(), alone.get_weights(), strict=True):
        assert_close(ours, theirs, floor=0.1)


def test_unpooling_a_flat_background_does_not_depend_on_the_batch():
    def connect(x):
        pooling = pool()
        x = pooling(conv(None, 32, padding="same")(conv(None, 32, padding="same")(x)))
        return layers.MaxUnpooling2D(pooling)(x)

    model, images = graph((24, 24, 3), connect), np.ones((16, 24, 24, 3), np.float32)
    assert_close(model.predict(images)[:1], Twin(model).predict(images[:1]))
    assert_close(model.predict(images)[:1], model.predict(images[:1]))


@pytest.mark.parametrize("tile", [2, 4, 6])
@pytest.mark.parametrize(
    ("size", "strides"),
    [(2, 1), (4, 1), (6, 1), ((2, 3), 1), ((5, 1), 1), (3, 2), (7, 2), (6, 2), (5, (1, 3))],
    ids=str,
)
def test_winograd_with_fewer_taps_or_a_stride(size, strides, tile):
    case = Case(
        lambda: behind_a_conv((15, 18, 19), conv(None, 35, size, strides=strides, padding="same"))
    )
    for split in (None, *SPLITS):
        with forced(algorithm=f"winograd{tile}", split=split):
            case.check_everywhere() if split is None else case.check()
