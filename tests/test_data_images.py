import dataclasses
import json
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from image_files import noise, save, with_palette
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import pyconv
from pyconv.data import Recipe, image_size, read_image

DEEP = np.array([[0, 100, 256, 4095, 32768, 65535]], np.uint16)


def oriented(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_images_come_upright(tmp_path, suffix, orientation):
    path = save(tmp_path / f"a.{suffix}", noise(2, 4, 3), exif=oriented(orientation))
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert expected.shape[:2] == image_size(path) == ((4, 2) if orientation > 4 else (2, 4))
    assert_array_equal(read_image(path), expected)
    assert_array_equal(read_image(path, size=(2, 4)), Recipe(size=(2, 4)).prepare(expected))


def test_training_and_classify_see_the_same_upright_photo(tmp_path):
    for seed in range(2):
        path = save(tmp_path / f"{seed}/a.jpg", noise(2, 4, 3, seed=seed), exif=oriented(6))
    photos = pyconv.data.load(tmp_path)
    head = [pyconv.layers.Flatten(), pyconv.layers.Dense(2, activation="softmax")]
    model = pyconv.Sequential([pyconv.Input((4, 2, 3)), pyconv.layers.Rescaling(0.01), *head])
    model.fit(photos, verbose=0)
    assert_allclose(model.classify(path).probability, model.predict(photos.images)[1].max(), 1e-5)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.tiff_encode])
def test_sixteen_bits_stay_distinct(tmp_path, encode, channels):
    pixels = np.dstack([np.roll(DEEP, band).repeat(5, axis=0) for band in range(channels)])
    (path := tmp_path / "a").write_bytes(encode(pixels.squeeze()))
    assert_array_equal(read_image(path), pixels, strict=True)
    assert_array_equal(read_image(path, size=(2, 6)), pixels[:2], strict=True)
    assert Recipe(depth="uint8").read(path)[0, :, 0].tolist() == [0, 0, 1, 16, 128, 255]


def test_tiffs_of_other_layouts_keep_their_values(tmp_path):
    path, pixels = tmp_path / "a.tif", noise(5, 7, 3).astype(np.uint16) * 200
    planes = pixels.transpose(2, 0, 1)
    path.write_bytes(imagecodecs.tiff_encode(planes, photometric="rgb", planarconfig="separate"))
    assert_array_equal(read_image(path), pixels)
    for values in (np.float32([[-0.5, 1e6]]), np.int16([[-1000, 3000]])):
        path.write_bytes(imagecodecs.tiff_encode(values))
        assert_array_equal(read_image(path), values[..., None].astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("rgba.png", np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]]), {}),
        ("rgba.tif", np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]]), {}),
        ("rgba.webp", np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]]), {"lossless": True}),
        ("la.png", np.uint8([[[0, 255], [0, 0]]]), {}),
        ("palette.png", with_palette([[0, 1]], [0, 0, 0, 0, 0, 9]), {"transparency": 1}),
        ("palette.gif", with_palette([[0, 1]], [0, 0, 0, 0, 0, 9]), {"transparency": 1}),
    ],
)
def test_a_stroke_on_a_transparent_ground_is_black_on_white(tmp_path, name, image, options):
    path = save(tmp_path / name, image, **options)
    assert read_image(path, channels=1).ravel().tolist() == [0, 255]
    assert read_image(path, channels=4)[0, :, 3].tolist() == [255, 0]


@pytest.mark.parametrize(
    ("name", "image", "colour"),
    [
        ("cmyk.jpg", Image.new("CMYK", (8, 8), (0, 255, 255, 0)), (255, 0, 0)),
        ("cmyk.tif", Image.new("CMYK", (8, 8), (255, 0, 255, 0)), (0, 255, 0)),
        ("grey.jpg", Image.new("L", (8, 8), 90), (90, 90, 90)),
        ("palette.png", with_palette([[1]], [0, 0, 0, 10, 20, 30]), (10, 20, 30)),
        ("palette.bmp", with_palette([[1]], [0, 0, 0, 10, 20, 30]), (10, 20, 30)),
        ("bits.png", Image.new("1", (8, 8), 1), (255, 255, 255)),
        ("bits.tif", Image.new("1", (8, 8), 1), (255, 255, 255)),
    ],
)
def test_every_mode_looks_as_in_a_viewer(tmp_path, name, image, colour):
    assert_allclose(read_image(save(tmp_path / name, image), channels=3)[0, 0], colour, atol=1)


def test_stretch_crop_and_pad():
    image = np.uint8([[10, 10, 90, 90, 90, 90, 10, 10]] * 4)

    def prepared(**fields):
        return Recipe(**fields).prepare(image)[..., 0]

    assert prepared(size=4, resize="crop").tolist() == [[90] * 4] * 4
    assert prepared(size=2, resize="crop", crop_fraction=0.5).tolist() == [[90] * 2] * 2
    assert_array_equal(prepared(size=8, resize="pad"), np.pad(image, ((2, 2), (0, 0))))
    stripes = np.uint8([[0, 200] * 50] * 4)
    assert_allclose(Recipe(size=(1, 10)).prepare(stripes), 100, atol=4)


@pytest.mark.parametrize("resize", ["stretch", "crop", "pad"])
def test_a_large_jpeg_that_decodes_reduced_gives_the_same_picture(tmp_path, resize):
    smooth = Image.fromarray(noise(6, 9, 3)).resize((901, 603), Image.Resampling.BICUBIC)
    path = save(tmp_path / "a.jpg", smooth, quality=95, exif=oriented(6))
    recipe = Recipe(size=(40, 50), resize=resize)
    assert np.abs(recipe.read(path) - recipe.prepare(read_image(path)).astype(int)).mean() < 2


def test_arrays_are_prepared_as_files_are_and_floats_keep_their_values(tmp_path):
    recipe, image = Recipe(size=(3, 5), channels=1, depth="uint16"), noise(9, 8, 4)
    assert_array_equal(recipe.prepare(image), recipe.read(save(tmp_path / "a.png", image)))
    assert_allclose(recipe.prepare(np.full((9, 8, 3), 0.25)), np.full((3, 5, 1), 0.25), rtol=1e-6)


def test_a_recipe_survives_json():
    recipe = Recipe(size=np.int64(4), channels=3, mask_values=["transparent", 0, "#ff0000"])
    assert Recipe(**json.loads(json.dumps(dataclasses.asdict(recipe)))) == recipe


def test_heic_loads_with_its_extra_and_names_it_without(tmp_path):
    path = tmp_path / "a.heic"
    pillow_heif.from_pillow(Image.new("RGB", (32, 16), (200, 40, 40))).save(path)
    assert_allclose(read_image(path), np.full((16, 32, 3), (200, 40, 40)), atol=4)
    code = (
        "import sys; sys.modules['pillow_heif'] = None\n"
        "import pyconv; pyconv.data.read_image(sys.argv[1])"
    )
    result = subprocess.run([sys.executable, "-c", code, path], capture_output=True, check=False)
    assert b"need the heif extra" in result.stderr


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "gif"])
def test_a_header_past_the_limit_is_refused_before_decoding(tmp_path, suffix):
    path = save(tmp_path / f"a.{suffix}", noise(77, 77))
    form = {"png": ">I", "bmp": "<I", "tif": "<I", "gif": "<H"}[suffix]
    content = bytearray(path.read_bytes())
    content[:60] = content[:60].replace(struct.pack(form, 77), struct.pack(form, 60_000))
    if suffix == "png":
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(ValueError, match="limit"):
        read_image(path)


def test_a_stack_of_pages_is_not_mistaken_for_its_first(tmp_path):
    pages = {"save_all": True, "append_images": [Image.new("L", (4, 4))]}
    with pytest.raises(ValueError, match="stack of pages"):
        read_image(save(tmp_path / "a.tif", noise(4, 4), **pages))


def test_postscript_is_not_run(tmp_path):
    with pytest.raises(ValueError, match="not an image in a known format"):
        read_image(save(tmp_path / "a.png", noise(4, 4), format="EPS"))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Recipe(size=0), ValueError, "image size is 0"),
        (lambda: Recipe(size=100_000), ValueError, "limit"),
        (lambda: Recipe(resize="fit"), ValueError, "'stretch', 'crop', 'pad'"),
        (lambda: Recipe(mask_values=[1, 1]), ValueError, "distinct"),
        (lambda: Recipe(channels=3).prepare(np.zeros((2, 2, 5))), ValueError, "5 channels"),
        (lambda: Recipe().prepare(np.zeros((1, 2, 2, 3))), ValueError, "shape"),
        (lambda: read_image(0), TypeError, "name of a file"),
        (lambda: read_image("missing.png"), FileNotFoundError, "missing.png"),
    ],
)
def test_bad_input_is_explained(make, error, message):
    with pytest.raises(error, match=message):
        make()
