"""A model from another program: its pixels, its classes, a new head, and the ends of its graph."""

from pathlib import Path

import numpy as np
import pytest
from commands import command, table
from image_files import load_quietly, noise, save
from onnx_graphs import floats, run, weights, written

import pyconv
from pyconv import layers, models

ORDER = ["class_1", "class_10", "class_2"]  # as text sorts, and unlike pyconv
TOLD = f"--pixels imagenet --classes {','.join(ORDER)}"


def by_colour(outputs=3):
    def build(g):
        means = g.Flatten(g.GlobalAveragePool(g.Conv("x", floats(np.eye(3))[..., None, None])))
        g.Gemm(means, floats(np.eye(3, outputs)))

    return build


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A network that names the brightest channel, and a class for each channel."""
    monkeypatch.chdir(tmp_path)
    written(Path("net.onnx"), by_colour(), (1, 3, 8, 8))
    for channel, name in enumerate(ORDER):
        for n in range(6):
            image = noise(8, 8, 3, seed=6 * channel + n) // 4
            image[..., channel] += 150
            save(Path("set", name, f"{n}.png"), image)


def test_pixels_and_classes_are_asked_for_once():
    before = Path("net.onnx").read_bytes()
    for line in ("evaluate net.onnx set", "predict net.onnx set", "train set --model net.onnx"):
        asked = command(line, 1)
        assert "--pixels" in asked
        assert "--classes" in asked
    assert "--classes" in command("evaluate net.onnx set --pixels imagenet", 1)
    assert "Accuracy 100.0%" in command(f"evaluate net.onnx set --classes {','.join(ORDER)}")
    assert all(
        Path(row["file"]).parent.name == row["label"] for row in table("predict net.onnx set")
    )
    assert Path("net.onnx").read_bytes() == before
    command("export net.onnx copy.onnx")
    pyconv.load_model("net.onnx").save("copy.pyconv")
    for name in ("copy.onnx", "copy.pyconv"):
        assert "Accuracy 100.0%" in command(f"evaluate {name} set")


def test_answers_do_not_pass_to_another_file_of_that_name():
    command(f"evaluate net.onnx set {TOLD}")
    written(Path("net.onnx"), by_colour(4), (1, 3, 8, 8))
    assert "--pixels" in command("predict net.onnx set", 1)


def test_damaged_answers_are_named():
    Path("net.onnx.pyconv.json").write_text("[")
    assert "Delete it" in command("predict net.onnx set", 1)


def test_saving_does_not_settle_the_questions():
    pyconv.load_model("net.onnx").save("copy.pyconv")
    assert "--pixels" in command("predict copy.pyconv set", 1)


def test_files_reach_it_as_its_maker_gave_them():
    image = pyconv.data.read_image("set/class_1/0.png")
    x = floats([(image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]])
    expected = run("net.onnx", x.transpose(0, 3, 1, 2))
    model = pyconv.load_model("net.onnx", pixels="imagenet")
    np.testing.assert_allclose(model.predict(load_quietly("set"))[:1], expected, atol=1e-5)
    np.testing.assert_allclose(model.predict(x), expected, atol=1e-5)
    with pytest.raises(ValueError, match="Scale them"):
        model.predict(image[None])


def test_layers_in_front_settle_the_pixels_but_not_the_classes():
    imported = pyconv.load_model("net.onnx")
    model = pyconv.Sequential([pyconv.Input((8, 8, 3)), layers.Rescaling(1 / 255), imported])
    assert model.classify("set/class_2/0.png").number == 2
    with pytest.raises(ValueError, match="class_names"):
        model.evaluate(load_quietly("set"))
    model.class_names = ORDER
    assert model.evaluate(load_quietly("set")).accuracy == 1


def test_names_come_from_a_file_as_people_save_it():
    Path("names.txt").write_bytes(("\ufeff" + " \r\n".join(ORDER) + "\r\n\r\n").encode())
    assert "Accuracy 100.0%" in command("evaluate net.onnx set --pixels 0-1 --classes names.txt")


@pytest.mark.parametrize(
    ("names", "words"), [("a,b", "needs 3"), ("a,b,a", "different"), ("lost.txt", "no such file")]
)
def test_bad_names_are_refused_and_not_kept(names, words):
    assert words in command(f"predict net.onnx set --pixels 0-1 --classes {names}", 1)
    assert not list(Path().glob("*.json"))


def test_names_cannot_reorder_a_models_own():
    command("train set --epochs 1")
    assert "has the order" in command(f"predict set.pyconv set --classes {','.join(ORDER)}", 1)


def test_an_imported_regression_is_told_its_task():
    rows = table("predict net.onnx set/class_1/0.png --pixels 0-255 --task numbers --classes r,g,b")
    means = pyconv.data.read_image("set/class_1/0.png").mean(axis=(0, 1))
    assert [float(rows[0][name]) for name in "rgb"] == pytest.approx(means)


def test_a_classifier_of_any_size_takes_mixed_sizes():
    written(Path("net.onnx"), by_colour(), (1, 3, "h", "w"))
    save(Path("set/class_1/big.png"), np.full((9, 12, 3), (200, 0, 0), np.uint8))
    assert "Accuracy 100.0%" in command(f"evaluate net.onnx set {TOLD}")


@pytest.mark.parametrize("outputs", [3, 1000])
def test_other_classes_get_a_new_head(outputs):
    written(Path("net.onnx"), by_colour(outputs), (1, 3, 8, 8))
    output = command("train set --model net.onnx --pixels imagenet --epochs 10")
    assert "is replaced" in output
    assert "Accuracy 100.0%" in output
    assert pyconv.load_model("set.pyconv").output_shape == (None, 3)
    assert all(
        Path(row["file"]).parent.name == row["label"] for row in table("predict set.pyconv set")
    )


def test_two_of_a_thousand_named_classes_get_a_head_of_two():
    written(Path("net.onnx"), by_colour(1000), (1, 3, 8, 8))
    Path("names.txt").write_text("\n".join(f"class_{n}" for n in range(1000)))
    Path("set/class_2").rename("unused")
    command("train set --model net.onnx --pixels 0-1 --classes names.txt --epochs 1")
    assert len(pyconv.load_model("set.pyconv").classify("unused/0.png").probabilities) == 2


def test_a_large_network_keeps_what_it_has_learned():
    def build(g):
        g.Gemm(g.Relu(g.Gemm(g.Flatten("x"), weights(192, 11_000))), weights(11_000, 5))

    written(Path("net.onnx"), build, (1, 3, 8, 8))
    assert "Accuracy 100.0%" in command("train set --model net.onnx --pixels imagenet")
    before, after = (pyconv.load_model(name).get_weights() for name in ("net.onnx", "set.pyconv"))
    np.testing.assert_array_equal(before[0], after[0])


def test_its_own_classes_keep_its_head():
    output = command(f"train set --model net.onnx {TOLD} --epochs 1 --lr 1e-9")
    assert "replaced" not in output
    assert pyconv.load_model("set.pyconv").class_names == ORDER
    command("train set --epochs 2 --resume")
    assert "Leave those" in command("train set --resume --pixels 0-1", 1)


def test_an_imported_segmenter_is_scored_and_gets_a_new_head():
    written(Path("net.onnx"), lambda g: g.Conv("x", floats([[[[-1]]], [[[1]]]])), (1, 1, "h", "w"))
    for name, values in (("two", [0, 255]), ("three", [0, 100, 255])):
        for n in range(5):
            mask = np.uint8(values)[
                np.kron(noise(2, 2, seed=n) % len(values), np.ones((8, 8), int))
            ]
            for kind, pixels in (("images", mask | noise(16, 16, seed=n) // 32), ("masks", mask)):
                save(Path(name, kind, f"{n}.png"), pixels)
    assert "accuracy 100.0%" in command("evaluate net.onnx two --pixels=-1-1 --classes soil,leaf")
    assert "replaced" not in command("train two --model net.onnx --epochs 1")
    assert "replaced" in command("train three --model two.pyconv --epochs 1")
    assert pyconv.load_model("three.pyconv").recipe.mask_values == (0, 100, 255)


def test_a_new_head_may_be_a_convolution_before_a_pool():
    def build(g):
        maps = g.Relu(g.Conv(g.Conv("x", weights(4, 3, 3, 3)), weights(10, 4, 1, 1)))
        g.Softmax(g.Flatten(g.GlobalAveragePool(maps)))

    old = pyconv.load_model(written(Path("net.onnx"), build))
    new = models.with_new_head(old, 4)
    assert new.layers[0].weights == old.layers[0].weights
    np.testing.assert_allclose(new.predict(weights(1, 7, 8, 3)), [[0.25] * 4])
    assert old.output_shape == (None, 10)
    with pytest.raises(ValueError, match="each image"):
        models.with_new_head(old, 4, "masks")


def both_ways(build):
    x = weights(2, 3, 7, 8)
    path = written(Path("net.onnx"), build)
    return pyconv.load_model(path).predict(x.transpose(0, 2, 3, 1)), run(path, x)


def test_log_softmax_gives_probabilities():
    ours, theirs = both_ways(lambda g: g.LogSoftmax(g.Gemm(g.Flatten("x"), weights(168, 5))))
    np.testing.assert_allclose(ours, np.exp(theirs), atol=1e-5)


@pytest.mark.parametrize("join", [lambda g, *x: g.Concat(*x, axis=1), lambda g, *x: g.Add(*x)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_whole_window_joins_a_global_pool(join, order):
    def build(g):
        pools = g.MaxPool("x", kernel_shape=[7, 8]), g.GlobalAveragePool("x")
        g.Flatten(join(g, *pools[::order]))

    np.testing.assert_allclose(*both_ways(build), atol=1e-5)


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    "window",
    [
        {"auto_pad": "VALID", "ceil_mode": 1, "kernel_shape": [2, 2], "strides": [2, 2]},
        {"auto_pad": "SAME_UPPER", "kernel_shape": [1, 1], "strides": [3, 3]},
        {"auto_pad": "SAME_LOWER", "kernel_shape": [3, 2], "strides": [1, 4]},
    ],
)
def test_pools_on_which_runtimes_differ_are_refused(pool, window):
    with pytest.raises(ValueError, match="runtimes differ"):
        pyconv.load_model(written(Path("net.onnx"), lambda g: getattr(g, pool)("x", **window)))
