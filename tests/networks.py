"""Small networks and data that several test files share."""

import numpy as np
from compare import chain

import pyconv
from pyconv import layers


def classifier(*middle, classes=3, activation="softmax", seed=0):
    """A network for the images of `stripes`."""
    return chain(
        (8, 8, 1),
        layers.Conv2D(4, 3, activation="relu"),
        *middle,
        layers.MaxPooling2D(2),
        layers.Flatten(),
        layers.Dense(classes, activation=activation),
        seed=seed,
    )


def stripes(count=48, classes=3):
    """Noisy 8×8 images in which the class sets the row of a bright stripe."""
    labels = np.arange(count) % classes
    images = np.random.default_rng(0).random((count, 8, 8, 1), np.float32) * 0.3
    images[np.arange(count), 1 + 2 * labels] += 0.7
    return images, labels


def graph(shape, connect):
    inputs = pyconv.Input(shape)
    return pyconv.Model(inputs, connect(inputs), seed=0)


def conv_block(x, filters, **settings):
    x = layers.Conv2D(filters, 3, padding="same", **settings)(x)
    return layers.ReLU()(layers.BatchNormalization()(x))


def residual(x, channels=5):
    x = conv_block(x, channels)
    branch = layers.Conv2D(channels, 3, padding="same")(conv_block(x, channels, use_bias=False))
    x = layers.ReLU()(layers.Add()([layers.BatchNormalization()(branch), x]))
    branch = layers.Conv2D(4, 3, strides=2, padding="same")(x)
    return layers.ReLU()(layers.Add()([layers.Conv2D(4, 1, strides=2)(x), branch]))


def u_shaped(x):
    skip = conv_block(x, 5)
    x = conv_block(layers.MaxPooling2D(2)(skip), 7)
    x = layers.Concatenate()([layers.Conv2DTranspose(3, 2, strides=2)(x), skip])
    return layers.Conv2D(2, 1)(conv_block(x, 4))


def unpooling(x):
    outer, inner = layers.MaxPooling2D(2), layers.MaxPooling2D(2)
    x = outer(layers.Conv2D(5, 3, padding="same", activation="relu")(x))
    x = inner(conv_block(x, 3))
    x = conv_block(layers.MaxUnpooling2D(inner)(layers.Conv2D(3, 1)(x)), 5)
    return layers.Conv2D(2, 3, padding="same")(layers.MaxUnpooling2D(outer)(x))


def gated(x, channels=2):
    """Squeeze and excitation."""
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = layers.Conv2D(x.shape[-1], 1, activation="hard_sigmoid")(
        layers.Conv2D(channels, 1)(gate)
    )
    return layers.Multiply()([x, gate])


def inverted_residual(x, wide, strides=1, activation="relu6", trainable=True, gate=True):
    def normalized(x, layer, activation):
        layer.trainable = trainable
        x = layers.BatchNormalization(trainable=trainable)(layer(x))
        return layers.Activation(activation)(x)

    y = normalized(x, layers.Conv2D(wide, 1, use_bias=False), activation)
    y = normalized(y, layers.DepthwiseConv2D(3, strides, "same"), activation)
    y = gated(y) if gate else y
    y = normalized(y, layers.Conv2D(x.shape[-1], 1, use_bias=False), "linear")
    return layers.Add()([x, y]) if strides == 1 else y
