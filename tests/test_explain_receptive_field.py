import numpy as np
import pytest

import pyconv
from pyconv import explain, layers, models


def test_rgb60_sees_3_4_8_10_18_and_22():
    model = models.convnet((60, 60, 3), 2, seed=0)
    fields = explain.ReceptiveFields(model)
    sliding = [layer.name for layer in model.layers if isinstance(layer, layers.Sliding)]
    assert [fields.size(name) for name in sliding] == [(n, n) for n in (3, 4, 8, 10, 18, 22)]
    assert fields.size(model.layers[-1].name) is None
    assert explain.receptive_field(model, "conv2d_1", 1, 0) == (2, 0, 8, 8)


def test_three_3x3_layers_see_as_much_as_one_7x7_at_any_image_size():
    for convolutions in ([layers.Conv2D(2, 3) for _ in range(3)], [layers.Conv2D(2, 7)]):
        model = pyconv.Sequential([pyconv.Input((None, None, 2)), *convolutions])
        assert explain.ReceptiveFields(model).size(model.layers[-1].name) == (7, 7)


def strided_and_dilated(x):
    x = layers.Conv2D(1, (3, 2), strides=(2, 1), padding="same")(x)
    return layers.Conv2D(1, 2, dilation_rate=(1, 3))(layers.AveragePooling2D(2, strides=1)(x))


def down_and_up_with_a_skip(x):
    up = layers.Conv2DTranspose(1, 3, strides=2, padding="same")(layers.AveragePooling2D(2)(x))
    return layers.Add()([up, layers.Conv2D(1, (1, 7), padding="same")(x)])


def padded_cropped_and_enlarged(x):
    x = layers.Cropping2D(((2, 1), (0, 3)))(layers.ZeroPadding2D(((0, 2), (2, 0)))(x))
    return layers.UpSampling2D((1, 2))(x)


def interpolated(x):
    return layers.UpSampling2D((2, 3), interpolation="bilinear")(layers.AveragePooling2D(2)(x))


@pytest.mark.parametrize(
    "build",
    [strided_and_dilated, down_and_up_with_a_skip, padded_cropped_and_enlarged, interpolated],
)
def test_a_region_bounds_exactly_the_pixels_that_change_the_output(build):
    height, width = 8, 10
    image = pyconv.Input((height, width, 1))
    model = pyconv.Model(image, build(image))
    model.set_weights([np.full(w.shape, w.ndim > 1, np.float32) for w in model.get_weights()])
    impulses = np.eye(height * width, dtype=np.float32).reshape(-1, height, width, 1)
    responses = model.predict(impulses, verbose=0)[..., 0] > 1e-4
    fields = explain.ReceptiveFields(model)
    for row, column in np.ndindex(responses.shape[1:]):
        rows, columns = np.nonzero(responses[:, row, column].reshape(height, width))
        bounds = (0, 0, 0, 0)
        if rows.size:
            bounds = (rows.min(), columns.min(), np.ptp(rows) + 1, np.ptp(columns) + 1)
        assert fields.region(model.layers[-1].name, row, column) == bounds


def test_a_wrong_layer_pixel_or_missing_size_is_named():
    model = pyconv.Sequential([pyconv.Input((None, None, 1)), layers.Conv2D(1, 3)])
    with pytest.raises(ValueError, match="input_dims"):
        explain.receptive_field(model, "conv2d")
    with pytest.raises(ValueError, match=r"'pool'.*conv2d"):
        explain.receptive_field(model, "pool", input_dims=(5, 5, 1))
    with pytest.raises(ValueError, match=r"\(3, 0\).*3×3"):
        explain.receptive_field(model, "conv2d", 3, 0, input_dims=(5, 5, 1))
