"""A model and 16-bit files agree on which value is white, or the call is an error."""

from pathlib import Path

import numpy as np
import pytest
from commands import command, table
from image_files import noise, save
from onnx_graphs import floats, written

import pyconv
from pyconv import data

LEVELS = noise(12, 16, 16) / 255


@pytest.fixture(autouse=True)
def sets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for bits in (8, 12, 16):
        pixels = np.rint(LEVELS * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)
        for n, image in enumerate(pixels):
            save(Path(f"{bits}/{n // 6}/{n}.png"), image - (image == 65535))


def probabilities(line):
    return [float(row["probability"]) for row in table(f"predict {line}")]


def trained(*arrays):
    model = pyconv.models.convnet((16, 16, 1), 2, seed=0)
    model.fit(*arrays, verbose=0)
    return model


def imported():
    def build(g):
        g.Gemm(g.Flatten("x"), floats(np.linspace(-0.2, 0.2, 512).reshape(2, 256).T))

    written(Path("m.onnx"), build, (1, 1, 16, 16))
    return "m.onnx --pixels 0-1"


def of_8_bits():
    command("train 8 --out m --epochs 1")
    return "m.pyconv"


@pytest.mark.parametrize("make", [imported, of_8_bits])
def test_12_bit_files_are_refused_alone_and_as_a_set_until_white_is_named(make):
    model = make()
    for line in (f"predict {model} 12", f"evaluate {model} 12"):
        assert "--white" in command(line, 1)
    wanted = probabilities(f"{model} 8")
    np.testing.assert_allclose(probabilities(f"{model} 12 --white 4095"), wanted, atol=2e-3)
    np.testing.assert_allclose(probabilities(f"{model} 16"), wanted, atol=2e-3)
    own, told = (command(f"evaluate {model} {s} --split train") for s in (8, "12 --white 4095"))
    assert own.partition("\n")[2] == told.partition("\n")[2]


def test_training_an_imported_model_settles_its_white():
    command(f"train 12 --out new --epochs 1 --model {imported()}")
    model = pyconv.load_model("new.pyconv")
    for bits in (8, 12):
        np.testing.assert_allclose(model.prepare(f"{bits}/0/0.png")[..., 0], LEVELS[0], atol=1e-3)
    assert model.input_range == (0, 1)


def test_a_model_of_16_bits_refuses_12_unless_they_are_only_dark():
    command("train 16 --out m --epochs 1")
    for line in ("predict m.pyconv 12/0/0.png", "evaluate m.pyconv 12"):
        assert "--white" in command(line, 1)
    assert "Multiply" in command("predict m.pyconv 12 --white 4095", 1)
    assert len(probabilities("m.pyconv 12 --white 65535")) == 12


@pytest.mark.parametrize("as_arrays", [False, True])
def test_after_one_dark_training_file_only_a_dark_set_is_refused(as_arrays):
    Path("16/0/0.png").write_bytes(Path("12/0/0.png").read_bytes())
    own = data.load("16")
    model = trained(*own.arrays()) if as_arrays else trained(own)
    assert model.prepare("12/0/1.png").max() <= 4095
    assert model.evaluate(data.load("16", recipe=model.recipe)).support.sum() == 12
    for recipe in (None, model.recipe):
        with pytest.raises(ValueError, match="usually reached"):
            model.evaluate(data.load("12", recipe=recipe))
