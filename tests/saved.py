"""A model that uses all of the file format, and ways to look into a file and to change it."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy
from compare import assert_same_arrays
from networks import graph

from pyconv import layers

VERSION_1 = Path(__file__).parent / "files" / "version-1.pyconv"


def every_layer(shape=(9, 10, 3)):
    def connect(x):
        x = layers.Rescaling((0.5, 1, 2), -1)(x)
        x = layers.Normalization(mean=0.5, variance=(1, 2, 3))(layers.Normalization()(x))
        x = layers.Conv2D(2, (3, 2), padding=((1, 1), (0, 1)), dilation_rate=(1, 1))(x)
        skip = layers.LeakyReLU(0.1)(layers.BatchNormalization(center=False)(x))
        pool = layers.MaxPooling2D(2, padding="same")
        small = layers.Conv2D(2, 3, padding="same", dilation_rate=2, trainable=False)(pool(skip))
        branches = [
            layers.Add()([layers.MaxUnpooling2D(pool)(small), skip]),
            layers.Conv2DTranspose(2, 3, 2, "same", activation="tanh", use_bias=False)(small),
            layers.UpSampling2D(2, interpolation="bilinear")(small),
        ]
        x = layers.Cropping2D(((1, 0), (1, 2)))(layers.Concatenate(crop=True)(branches))
        x = layers.AveragePooling2D(3, 2, "same")(layers.ZeroPadding2D((1, 0))(x))
        x = layers.ReLU()(layers.Dense(3)(x))
        ends = layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D, layers.Flatten
        x = layers.Dropout(0.25)(layers.Concatenate()([end()(x) for end in ends]))
        return layers.Activation("softmax")(layers.Dense(3, name="scores/é")(x))

    return graph(shape, connect)


def samples(model, count=12):
    """Made by arithmetic, so that no version of NumPy changes them."""
    shape = (count, *model.input_shape[1:])
    images = np.sin(np.arange(np.prod(shape)) ** 1.5).reshape(shape)
    return images.astype(np.float32), np.arange(count) % 3


def parts(path):
    """A file's description and arrays."""
    with safetensors.safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["pyconv"])
    return description, safetensors.numpy.load(path.read_bytes())


def write_parts(path, description, arrays):
    path.write_bytes(safetensors.numpy.save(arrays, {"pyconv": json.dumps(description)}))
    return path


def assert_same_weights(model, other):
    assert_same_arrays(model.get_weights(), other.get_weights())
