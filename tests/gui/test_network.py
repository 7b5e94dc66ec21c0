import tempfile

import numpy as np
import pytest
from PIL import Image
from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PyQt6.QtWidgets import QApplication, QLineEdit

import pyconv
from pyconv import explain, layers, models, proposal
from pyconv.data import Dataset, shapes
from pyconv_gui.drawing.answers import caption_of
from pyconv_gui.state.inspection.frame import Mode
from pyconv_gui.state.training.catalogue import READY_MADE
from pyconv_gui.state.training.design import Design
from pyconv_gui.state.training.layer_kinds import KINDS


def block_of(canvas, name):
    return next(block for block in canvas.blocks if block.node.name == name)


def test_drawing_and_pointing_agree_on_an_asymmetric_image(launch):
    def network():
        head = [layers.Flatten(), layers.Dense(2, activation="softmax")]
        convolution = layers.Conv2D(2, (1, 3), activation="relu")
        model = pyconv.Sequential([pyconv.Input((5, 9, 1)), convolution, *head], seed=0)
        convolution.set_weights([np.tile([1, -1], (1, 3, 1, 1)), np.zeros(2)])
        return model

    images = np.zeros((10, 5, 9, 1), np.uint8)
    images[:, 1, 8] = 200
    user = launch()
    user.open(network, Dataset(images, np.arange(10) % 2))
    view = user.window.network
    canvas, picture = view.canvas, view.canvas.grab().toImage()
    (grid,) = block_of(canvas, "input").slots
    brightness = [picture.pixelColor(grid.box(r, 8).center().toPoint()).red() for r in (1, 3)]
    assert brightness == [200, 0]

    alive, dead = block_of(canvas, "conv2d").slots
    user.point(canvas, alive.box(1, 6).center())
    assert view.readout.text().startswith("conv2d, map 0, row 1, column 6: 200. It sees 1×3")
    canvas.repaint()
    assert [label.rect for label in canvas.labels if label.role == "field"] == [
        grid.box(1, 6, 1, 3)
    ]
    user.point(canvas, dead.box(0, 0).center())
    assert "dead" in view.readout.text()

    user.click(view.picker.shifts["down"])
    assert user.session.frame.activations["conv2d"].values[2, 6, 0] == 200


def through_onnx():
    with tempfile.TemporaryDirectory() as folder:
        models.lenet5((32, 32, 3), 3).export(f"{folder}/lenet.onnx")
        return pyconv.load_model(f"{folder}/lenet.onnx")


def regression():
    parts = [layers.Conv2D(2, 3), layers.GlobalAveragePooling2D(), layers.Dense(1)]
    model = pyconv.Sequential([pyconv.Input((8, 8, 1)), *parts], seed=0)
    model.compile(loss="mse")
    return model


def modern():
    """Each layer of the mobile and modern networks, on maps."""
    start = pyconv.Input((32, 32, 3))
    x = layers.SeparableConv2D(6, 3, 2, depth_multiplier=2, activation="gelu")(start)
    x = layers.GroupNormalization(3)(layers.Conv2D(6, 3, groups=2, activation="relu6")(x))
    x = layers.DepthwiseConv2D(3, depth_multiplier=2, activation="silu")(x)
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    x = layers.Multiply()([x, layers.Dense(12, "hard_sigmoid")(gate)])
    x = layers.SpatialDropout2D(0.1)(layers.ReLU(1.5)(layers.LayerNormalization()(x)))
    x = layers.MaxPooling1D()(layers.Conv1D(3, 5)(layers.Reshape((-1, 12))(x)))
    return pyconv.Model(start, layers.Softmax()(layers.GlobalAveragePooling1D()(x)), seed=0)


def features():
    return pyconv.Sequential([pyconv.Input((12,)), layers.Dense(3)], seed=0)


@pytest.mark.parametrize(
    ("make", "images"),
    [
        (lambda: models.convnet((16, 24, 3), 2), lambda: shapes(12, size=(16, 24), classes=2)),
        (lambda: models.lenet5((20, 20, 1), 1000), lambda: shapes(12)),
        (
            lambda: models.unet((None, None, 3), 4, width=4, depth=2),
            lambda: shapes(12, size=(19, 22), masks=True),
        ),
        (
            lambda: models.segnet((None, None, 3), 4, width=4, depth=1),
            lambda: shapes(12, masks=True),
        ),
        (lambda: models.resnet18((32, 32, 3), 3), lambda: shapes(6)),
        (lambda: models.unet((16, 16, 3), 4, width=4, depth=1), lambda: shapes(6, masks=True)),
        (modern, lambda: shapes(6, classes=3)),
        (lambda: models.mobilenet_v3((32, 32, 3), 3), lambda: shapes(6, classes=3)),
        (through_onnx, lambda: shapes(6)),
        (regression, lambda: Dataset(np.ones((9, 8, 8, 1)), np.linspace(-5, 50, 9))),
        (features, lambda: Dataset(np.eye(12), np.arange(12) % 3)),
    ],
    ids=[
        "one sigmoid",
        "1000 classes on other data",
        "U-Net",
        "SegNet",
        "ResNet-18",
        "segmenter of tiles",
        "modern layers",
        "MobileNetV3",
        "ONNX",
        "regression",
        "no image",
    ],
)
def test_every_view_works_for_any_model(launch, make, images):
    user = launch()
    user.open(make, images())
    window, opening = user.window, user.session.notice
    nodes = list(user.session.frame.outline.nodes.values())
    for node in {type(node.layer): node for node in nodes[1:]}.values():
        user.select_layer(node.name)
        value = user.session.frame.activations[node.name].values
        (shown,) = user.numbers(window.sliding.canvas, "result")
        assert np.isclose(value, shown, rtol=0.05, atol=1e-3).any()
    for mode in Mode:
        user.click(window.network.modes[mode])
        assert user.session.frame.request.mode is mode
        window.network.canvas.grab()
    user.tab("One batch")
    assert (window.batch.trace is None) == bool(user.session.run.training_error)
    for button in window.batch.phases.values():
        user.click(button)
    assert user.session.notice is opening


def test_a_kernel_is_shown_for_each_filter(launch):
    user = launch()
    user.open(modern, shapes(6, classes=3))
    user.click(user.window.network.modes[Mode.KERNELS])
    model, shown = user.session.run.model, user.session.frame.shown
    assert list(shown) == ["separable_conv2d", "conv2d", "depthwise_conv2d", "conv1d"]
    for name, kernels in shown.items():
        for channel in range(model.get_layer(name).output.dims[-1]):
            window = explain.window(model, user.session.frame.probe.image, name, 0, 1, channel)
            np.testing.assert_allclose(kernels.values[..., channel], window.kernel[..., 0], 0, 1e-6)


@pytest.mark.parametrize("stem", ["depthwise_conv2d", "separable_conv2d"])
def test_a_form_starts_with_the_main_settings(user, stem):
    user.select_layer("conv2d")
    user.choose(user.window.layers.kinds, KINDS[stem][0])
    user.click(user.window.layers.edit)
    assert user.dialog.findChild(QLineEdit).accessibleName() in ("filters", "kernel_size")
    user.type(user.field("depth_multiplier"), "2")
    user.answer("Ok")
    assert user.session.run.model.get_layer(stem).get_weights()[0].shape[3] == 2


def test_the_menu_offers_each_network_that_the_command_line_does(user):
    offered = {(each.encoder or each.function, each.masks) for each in READY_MADE}
    assert {name for name, masks in offered if masks} == set(proposal.SEGMENTERS)
    assert {name for name, masks in offered if not masks} == set(proposal.CLASSIFIERS)
    user.choose("Network", "MobileNetV2")
    user.train(1)
    assert "conv_stem" in user.session.frame.outline.nodes


def test_the_modes_show_the_librarys_numbers(user):
    view, model, probe = user.window.network, user.session.run.model, user.session.request.probe
    expected = {
        Mode.BEFORE: explain.activations(model, probe.image, before_activation=True)["conv2d"],
        Mode.KERNELS: model.get_layer("conv2d").get_weights()[0][:, :, 0],
        Mode.GRADIENTS: explain.gradients(model, probe.image, probe.label, loss=True)["conv2d"],
    }
    for mode, values in expected.items():
        user.click(view.modes[mode])
        np.testing.assert_array_equal(view.canvas.frame.shown["conv2d"].values, values)
    maps = view.canvas.frame.activations
    assert maps["max_pooling2d"].limit == maps["conv2d"].limit


def test_gradients_follow_the_models_own_order_of_the_classes(launch):
    def network():
        model = models.convnet((32, 32, 3), 3, seed=0)
        model.class_names = ["triangle", "circle", "square"]
        return model

    user = launch()
    user.open(network, shapes(15))
    user.click(user.window.network.modes[Mode.GRADIENTS])
    user.tab("One batch")
    for frame in (user.session.frame, user.window.batch.trace.backward):
        should_rise = frame.shown[frame.outline.output.name].values.argmin()
        assert caption_of(frame) == f"label: {frame.class_names[should_rise]}"


def test_a_layers_grid_shows_every_map_and_what_the_selected_one_likes(user):
    view = user.window.network
    user.click(view.canvas, view.canvas.links["conv2d_1"].center())
    slots = block_of(view.canvas, "conv2d_1").slots
    assert len(slots) == 64
    user.click(view.canvas, slots[40].rect.center())
    run, found = user.session.run, view.filter.found
    (best,) = explain.top_patches(run.model, run.config.data.validation, "conv2d_1", 40, count=1)
    assert (found.patches[0].sample, found.patches[0].pixels.shape) == (best.sample, (8, 8, 1))
    assert found.ideal.shape == (28, 28, 1)


def test_an_image_comes_from_a_drop_or_the_clipboard_and_a_bad_one_changes_nothing(user, tmp_path):
    def drop(path):
        content, view = QMimeData(), user.window.network
        content.setUrls([QUrl.fromLocalFile(str(path))])
        rest = (
            Qt.DropAction.CopyAction,
            content,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier(0),
        )
        QApplication.sendEvent(view, QDragEnterEvent(view.rect().center(), *rest))
        QApplication.sendEvent(view, QDropEvent(QPointF(view.rect().center()), *rest))
        user.settle()

    Image.new("RGB", (90, 50), (70, 70, 70)).save(tmp_path / "<b>x.PNG")
    (tmp_path / "broken.png").write_text("no picture")
    drop(tmp_path / "<b>x.PNG")
    drop(tmp_path / "broken.png")
    assert "broken.png" in user.notice
    assert caption_of(user.session.frame) == "<b>x.PNG"
    np.testing.assert_array_equal(user.session.frame.probe.image, np.full((28, 28, 1), 70))

    transparent = QImage(31, 17, QImage.Format.Format_ARGB32)
    transparent.fill(Qt.GlobalColor.transparent)
    QApplication.clipboard().setImage(transparent)
    user.press(Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    np.testing.assert_array_equal(user.session.frame.probe.image, np.full((28, 28, 1), 255))
    QApplication.clipboard().clear()


def test_the_theme_and_the_text_size_are_remembered(launch):
    first = launch()
    usual = first.window.network.canvas.em
    first.choose("View", "Dark")
    for _ in range(4):
        first.choose("View", "Larger")
    assert first.window.width() == 1280
    first.window.close()
    window = launch().window
    assert window.network.canvas.em > 1.5 * usual
    assert window.palette().window().color().lightness() < 64


def test_any_call_of_a_shared_layer_freezes_it():
    x, shared = pyconv.Input((8, 8, 1)), layers.Conv2D(1, 3, name="shared")
    model = pyconv.Model(x, shared(shared(x)))
    design = Design.of(model).toggled("shared_1")
    assert design.frozen == {"shared", "shared_1"}
    assert not design.build(model, keep_weights=True).trainable
