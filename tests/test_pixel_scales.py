"""A model and its input agree on scale, or the call is an error."""

from itertools import permutations

import numpy as np
import pytest
from commands import command, table
from image_files import noise, save

import pyconv
from pyconv import layers
from pyconv.data import pixel_scale

SCALES = {
    "0-255": lambda x: x,
    "floats": lambda x: x.astype(np.float32),
    "16-bit": lambda x: x.astype(np.uint16) * 257,
    "0-1": lambda x: x / np.float32(255),
    "-1-1": lambda x: x / np.float32(127.5) - 1,
    "imagenet": lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "73:90": lambda x: (x - 73.0) / 90,
    "120:1": lambda x: x - 120.0,
}
# Images on one of these are also possible on another.
ALIKE = [{"0-255", "floats"}, {"imagenet", "73:90"}]
BRIGHTER = [("120:1", "0-255"), ("120:1", "floats")]
PHOTOS, LABELS = noise(20, 8, 8, 3), np.arange(20) % 2


def trained(images):
    model = pyconv.Sequential([layers.Flatten(), layers.Dense(2)], seed=0)
    model.fit(images, LABELS, verbose=0)
    return model


@pytest.mark.parametrize(
    ("own", "other"),
    [pair for pair in permutations(SCALES, 2) if set(pair) not in ALIKE and pair not in BRIGHTER],
)
def test_another_scale_is_an_error(own, other):
    model, x = trained(SCALES[own](PHOTOS)), SCALES[other](PHOTOS)
    for call in (model.evaluate, model.fit, lambda x, y: model.predict(x)):
        with pytest.raises(ValueError, match="Scale them"):
            call(x, LABELS)


@pytest.mark.parametrize("own", ["0-255", "16-bit", "-1-1", "imagenet", "73:90", "120:1"])
def test_one_image_of_fractions_is_an_error(own):
    with pytest.raises(ValueError, match="Scale them"):
        trained(SCALES[own](PHOTOS)).predict(np.maximum(PHOTOS[:1], 9) / 255)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("training", [PHOTOS, PHOTOS // 2 + 40])
def test_dark_blank_and_faint_images_pass(scale, training):
    model = trained(SCALES[scale](training))
    for least in (0, 1, 3, 73, 100, 127, 128, 140, 200, 254, 255):
        for spread in (1, 2, 5, 40, 256):
            images = least + PHOTOS % np.uint16(min(spread, 256 - least))
            x = SCALES[scale](images.astype(np.uint8))
            assert model.predict(x[:1]).shape == (1, 2)
            if spread > 5 or least < 5 or least > 250:
                assert model.predict(x).shape == (20, 2)


@pytest.mark.parametrize("scale", ["0-255", "0-1", "-1-1", "imagenet"])
def test_files_are_put_on_a_scale_that_the_training_range_shows(scale, tmp_path):
    model = trained(SCALES[scale](PHOTOS))
    for pixels in (PHOTOS[0], PHOTOS[0] // 200):
        prepared = model.prepare(save(tmp_path / "a.png", pixels))
        np.testing.assert_allclose(prepared, SCALES[scale](pixels), atol=1e-5)


def test_any_other_scale_is_asked_for_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = SCALES["73:90"](PHOTOS)
    model = trained(x)
    model.save("m.pyconv")
    save(tmp_path / "new/a.png", PHOTOS[0])
    assert "--pixels" in command("predict m.pyconv new", 1)
    assert "trained on values from" in command("predict m.pyconv new --pixels 0-255", 1)
    (told,) = table("predict m.pyconv new --pixels 73:90")
    assert table("predict m.pyconv new") == [told]
    assert float(told["probability"]) == pytest.approx(model.classify(x[0]).probability, abs=1e-5)


@pytest.mark.parametrize("name", ["0-2", "1:0", "0.5:0.2", "nan:3", "1,2:3", "", 255])
def test_a_bad_scale_is_named(name, tmp_path):
    trained(PHOTOS).save(tmp_path / "m.pyconv")
    with pytest.raises(ValueError, match=r"pixels \(--pixels\) is"):
        pyconv.load_model(tmp_path / "m.pyconv", pixels=name)


def test_a_large_set_is_scaled_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("PYCONV_CACHE", str(tmp_path))
    monkeypatch.setattr(pixel_scale, "MAX_BYTES_IN_MEMORY", 100)
    scaled = pixel_scale.PixelScale.named("imagenet", 3).applied(SCALES["16-bit"](PHOTOS))
    np.testing.assert_allclose(scaled, SCALES["imagenet"](PHOTOS), atol=1e-5)
