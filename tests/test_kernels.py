"""Every kernel on each instruction set, with one to three threads, around its tile edges.

Vectors hold 4, 8 or 16 channels; a register tile is up to two of them by 6 or 12 pixels.
"""

import pytest
from compare import Case, behind_a_conv, chain
from layer_examples import each_example, network_around

from pyconv import layers
from pyconv.engine import forced

CHANNELS = [1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65]
FEW_CHANNELS = [1, 7, 16, 33]
PIXELS = [1, 2, 5, 6, 7, 11, 12, 13, 23, 24, 25]


def check(shape, make, batch=3):
    Case(lambda: behind_a_conv(shape, make()), [batch]).check_everywhere()


@pytest.fixture
def direct():
    with forced(algorithm="direct"):
        yield


@pytest.mark.usefixtures("direct")
class TestDirectConvolution:
    @pytest.mark.parametrize("filters", CHANNELS)
    def test_filters(self, filters):
        check((4, 9, 5), lambda: layers.Conv2D(filters, 3))

    @pytest.mark.parametrize("channels", CHANNELS)
    def test_input_channels(self, channels):
        check((4, 7, channels), lambda: layers.Conv2D(18, 3, padding="same"))

    @pytest.mark.parametrize("width", PIXELS)
    @pytest.mark.parametrize("filters", [6, 32])
    def test_row_lengths(self, width, filters):
        check((3, width + 2, 9), lambda: layers.Conv2D(filters, 3), batch=1)

    @pytest.mark.parametrize("channels", [1, 2, 3, 4])
    @pytest.mark.parametrize(("filters", "size"), [(1, 3), (6, 5), (10, 3), (32, 3), (17, 7)])
    def test_thin_first_layer(self, channels, filters, size):
        Case(lambda: chain((9, 23, channels), layers.Conv2D(filters, size))).check_everywhere()

    def test_more_channels_than_a_cache_block(self):
        check((4, 5, 261), lambda: layers.Conv2D(133, 3, padding="same"))

    def test_many_pixels(self):
        check((67, 71, 4), lambda: layers.Conv2D(5, 3, padding="same"), batch=2)


@pytest.mark.parametrize("filters", FEW_CHANNELS)
@pytest.mark.parametrize(("size", "strides"), [(2, 2), (3, 2), (3, 1), (1, 2)])
def test_transposed_convolution(filters, size, strides):
    check(
        (3, 13, 9), lambda: layers.Conv2DTranspose(filters, size, strides=strides, padding="same")
    )


@pytest.mark.parametrize("split", [None, "channels"])
@pytest.mark.parametrize(
    ("batch", "inputs", "units"),
    [
        *((5, 19, units) for units in CHANNELS),
        *((5, inputs, 19) for inputs in CHANNELS),
        *((batch, 19, 33) for batch in PIXELS),
        (1, 1031, 130),
        (70, 1031, 130),
    ],
)
def test_dense(batch, inputs, units, split):
    case = Case(lambda: chain((3,), layers.Dense(inputs), layers.Dense(units)), [batch])
    with forced(split=split):
        case.check_everywhere()


@pytest.mark.parametrize("activation", layers.ACTIVATIONS)
@pytest.mark.parametrize("layer", [layers.Conv2D, layers.Conv2DTranspose])
def test_activation_of_a_convolution(layer, activation):
    check((4, 5, 3), lambda: layer(17, 2, activation=activation))


@pytest.mark.parametrize("activation", layers.ACTIVATIONS)
@pytest.mark.parametrize("use_bias", [True, False])
def test_dense_on_the_last_axis(activation, use_bias):
    check((2, 7, 5), lambda: layers.Dense(17, activation=activation, use_bias=use_bias))


@pytest.mark.parametrize("channels", FEW_CHANNELS)
@each_example
def test_every_layer(name, example, channels):
    # The dense layer keeps a softmax from being the output, which losses treat apart.
    case = Case(lambda: network_around(name, example, (5, 7, channels), layers.Dense(3)))
    with forced(fusion=False):
        case.check_everywhere()
    case.check()


def test_max_pool_with_more_than_256_places():
    check((17, 35, 5), lambda: layers.MaxPooling2D(17))
