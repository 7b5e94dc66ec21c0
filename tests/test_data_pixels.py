"""Odd TIFFs, damaged metadata, bands and depths."""

import struct
import tracemalloc
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_files import load_quietly, noise, save
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import pyconv
from pyconv import data
from pyconv.data import Recipe, cache, image_size, read_image
from pyconv.data.images import decoding
from pyconv.formats.records import settings_of

RGB = noise(16, 24, 3)
GREY = RGB[..., 0]


def exif(*entries, count=None):
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"II*\0" + struct.pack("<IH", 8, count or len(entries)) + body + bytes(4)


TURNED = (274, 3, 1, b"\6")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("block", "turns"),
    [
        (b"junk" * 9, 0),
        (bytes(40), 0),
        (b"II*\0\xff\xff\xff\x7f", 0),
        (exif((274, 3, 1, b"\x63")), 0),
        (exif((274, 4, 1, b"\6")), 1),
        (exif((274, 2, 2, b"6")), 1),
        (exif(TURNED, count=900), 1),
        (exif((271, 2, 900, b"\xff\xff"), TURNED), 1),
        (exif(TURNED, (282, 2, 2, b"x"), (296, 5, 1, b""), (34665, 4, 1, b"\xff\xff")), 1),
    ],
)
def test_damaged_exif_loses_no_picture(tmp_path, suffix, block, turns):
    clean = read_image(save(tmp_path / f"clean.{suffix}", RGB))
    path = save(tmp_path / f"a.{suffix}", RGB, exif=b"Exif\0\0" + block)
    assert_array_equal(read_image(path), np.rot90(clean, -turns))
    assert image_size(path) == np.rot90(clean, turns).shape[:2]


@pytest.mark.parametrize("profile", [b"x", b"junk" * 99])
def test_a_broken_profile_loses_no_picture(tmp_path, profile):
    path = save(
        tmp_path / "a.jpg", Image.new("CMYK", (8, 8), (0, 255, 255, 0)), icc_profile=profile
    )
    assert_allclose(read_image(path)[0, 0], (255, 0, 0), atol=1)


@pytest.mark.parametrize("kind", [b"iCCP", b"zTXt", b"eXIf", b"gAMA"])
def test_a_damaged_png_note_loses_no_picture(tmp_path, kind):
    content = (path := save(tmp_path / "a.png", RGB)).read_bytes()
    for checksum in (0, zlib.crc32(kind + b"a\0\7junk")):
        path.write_bytes(
            content[:33] + struct.pack(">I4s7sI", 7, kind, b"a\0\7junk", checksum) + content[33:]
        )
        assert_array_equal(read_image(path), RGB)


def pages(path, *written):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, options in written:
            tiff.write(pixels, metadata=None, **options)
    return path


THUMBNAIL, FULL = (RGB[::4, ::4], {"subfiletype": 1}), (RGB, {})
MASK = (GREY > 9, {"subfiletype": 4, "photometric": "mask"})


@pytest.mark.parametrize(
    "written",
    [
        [THUMBNAIL, FULL],
        [(RGB[::4, ::4], {}), FULL],
        [FULL, MASK, THUMBNAIL],
        [(RGB[::4, ::4], {"subfiletype": 1, "subifds": 1}), FULL],
    ],
)
def test_thumbnails_and_mask_pages_are_not_the_picture(tmp_path, written):
    assert_array_equal(read_image(path := pages(tmp_path / "a.tif", *written)), RGB)
    assert image_size(path) == GREY.shape


def test_a_stack_is_never_its_first_slice(tmp_path):
    slices = noise(5, 16, 24)
    tifffile.imwrite(tmp_path / "imagej.tif", slices, imagej=True, truncate=True)
    tifffile.imwrite(tmp_path / "shaped.tif", slices, truncate=True)
    tifffile.imwrite(tmp_path / "volume.tif", slices, volumetric=True, tile=(16, 16))
    pages(tmp_path / "between.tif", FULL, THUMBNAIL, FULL, THUMBNAIL)
    for path in tmp_path.glob("*.tif"):
        with pytest.raises(ValueError, match="stack of pages"):
            read_image(path)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY.view(np.int8), {}),
        (GREY * np.uint16(4), {"bitspersample": 10}),
        (GREY * np.uint16(64), {"bitspersample": 14}),
        (RGB * np.uint16(200), {"bigtiff": True, "byteorder": ">"}),
        (RGB, {"bigtiff": True, "byteorder": ">", "compression": "lzw", "tile": (16, 16)}),
        (GREY / np.float32(7), {"photometric": "miniswhite"}),
        (noise(16, 24, 6) * np.uint16(9), {"photometric": "minisblack", "planarconfig": "contig"}),
        (noise(16, 24, 2), {"photometric": "minisblack", "extrasamples": ["unspecified"]}),
    ],
)
def test_a_tiff_gives_its_stored_values(tmp_path, pixels, options):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, **options)
    expected = pixels if pixels.dtype.kind == "u" else pixels.astype(np.float32)
    assert_array_equal(read_image(path), np.atleast_3d(expected), strict=True)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "tiff_lzw"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("CMYK", "packbits")],
)
def test_other_tiffs_look_as_in_a_viewer(tmp_path, mode, compression):
    path = save(tmp_path / "a.tif", Image.fromarray(RGB).convert(mode), compression=compression)
    with Image.open(path) as image:
        assert_allclose(read_image(path, channels=3), image.convert("RGB"), atol=2)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_premultiplied_alpha_is_laid_over_white_once(tmp_path, kind):
    unit = np.iinfo(kind).max // 255
    pixels = np.full((9, 9, 4), (51, 0, 20, 51), kind) * kind(unit)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, extrasamples=["assocalpha"])
    assert_allclose(read_image(path)[0, 0], np.array([255, 204, 224]) * unit, atol=1)


def test_deep_colour_ppm_and_jpeg_2000_keep_16_bits(tmp_path):
    pixels = RGB * np.uint16(201)
    for content in (
        b"P6 # made here\n24 16\n65535\n" + pixels.astype(">u2").tobytes(),
        b"P3 24 16 65535 " + " ".join(map(str, pixels.flat)).encode(),
        imagecodecs.jpeg2k_encode(pixels, reversible=True),
    ):
        (path := tmp_path / "a").write_bytes(content)
        assert_array_equal(read_image(path), pixels, strict=True)


def four_bands(path, seed, tag="unspecified", last=None):
    pixels = np.dstack([noise(16, 24, 3, seed=seed), 20 + GREY // 9 if last is None else last])
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=[tag])
    return pixels


@pytest.mark.parametrize("tag", ["unspecified", "unassalpha"])
def test_a_fourth_band_is_a_channel_even_in_a_file_where_it_is_blank(tmp_path, tag):
    written = [
        four_bands(tmp_path / f"{n % 2}/{n}.tif", n, tag, None if n else GREY * 0)
        for n in (0, 2, 1, 3)
    ]
    save(tmp_path / "1/9.png", RGB)
    loaded = load_quietly(tmp_path)
    assert_array_equal(loaded.images, written)
    assert loaded.skipped == [("1/9.png", "it has 3 bands; expected 4")]
    assert_array_equal(loaded.recipe.read(tmp_path / "0/0.tif"), written[0])
    with pytest.raises(ValueError, match="3 bands; expected 4"):
        loaded.recipe.prepare(RGB)


def test_one_file_with_an_extra_band_changes_nothing_for_the_others(tmp_path):
    odd = four_bands(tmp_path / "a/0.tif", 0)
    for name in ("a/1.png", "b/1.png"):
        save(tmp_path / name, RGB)
    assert_array_equal(data.load(tmp_path).images, [odd[..., :3], RGB, RGB])


def test_six_bands_load_again_with_their_recipe(tmp_path):
    for n in range(2):
        (tmp_path / str(n)).mkdir()
        tifffile.imwrite(tmp_path / f"{n}/a.tif", noise(6, 8, 8, seed=n), planarconfig="separate")
    loaded = data.load(tmp_path, image_size=4)
    assert loaded.image_shape == (4, 4, 6)
    assert_array_equal(data.load(tmp_path, recipe=loaded.recipe).images, loaded.images)


def test_drawn_alpha_in_a_tiff_is_alpha(tmp_path):
    four_bands(path := tmp_path / "a.tif", 0, "unassalpha", np.uint8([range(0, 240, 10)] * 16))
    assert read_image(path)[0, 0].tolist() == [255, 255, 255]


def test_alpha_takes_little_more_memory_than_the_picture(tmp_path):
    pixels = np.full((2000, 2000, 4), 99, np.uint8)
    path = save(tmp_path / "a.png", pixels)
    tracemalloc.start()
    try:
        read_image(path, size=8)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2.5 * pixels.nbytes


PICTURES = noise(12, 16, 16)


def pictures(folder, white):
    scaled = np.rint(PICTURES * (white / 255)).astype(np.uint8 if white == 255 else np.uint16)
    for n, pixels in enumerate(scaled):
        save(folder / f"{n // 6}/{n}.png", pixels)
    return folder


def test_a_12_bit_set_keeps_its_values_and_puts_8_bit_files_on_its_scale(tmp_path):
    deep = data.load(pictures(tmp_path / "12", 4095))
    assert (deep.images.max(), deep.recipe.white) == (4095, 4095)
    assert_array_equal(
        data.load(pictures(tmp_path / "8", 255), recipe=deep.recipe).images, deep.images
    )
    save(tmp_path / "12/0/0.png", PICTURES[0])
    assert_array_equal(data.load(tmp_path / "12").images, deep.images)
    with pytest.raises(ValueError, match="training images end at 4,095"):
        deep.recipe.read(pictures(tmp_path / "16", 65535) / "0/0.png")


def test_an_8_bit_model_refuses_a_lone_12_bit_file_until_it_is_told(tmp_path):
    model = pyconv.models.convnet((16, 16, 1), 2, seed=0)
    model.fit(data.load(pictures(tmp_path / "8", 255)), verbose=0)
    path = pictures(tmp_path / "12", 4095) / "0/0.png"
    with pytest.raises(ValueError, match=r"reach only 4,095.*--white"):
        model.classify(path)
    assert_array_equal(
        model.prepare(pictures(tmp_path / "16", 65535) / "0/0.png")[..., 0], PICTURES[0]
    )
    model.recipe = replace(model.recipe, white=4095)
    assert_array_equal(model.prepare(path)[..., 0], PICTURES[0])


@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_dark_16_bit_data_fills_an_8_bit_recipe_despite_a_hot_pixel(tmp_path, white):
    deep = data.load(pictures(tmp_path / "set", white)).images[..., 0]
    deep[:2, 0, 0] = 65535
    for n in range(2):
        save(tmp_path / f"set/0/{n}.png", deep[n])
    np.savez(tmp_path / "set.npz", x=deep, y=np.arange(12) // 6)
    for name in ("set", "set.npz"):
        loaded = data.load(tmp_path / name, recipe=Recipe(depth="uint8"))
        assert_array_equal(loaded.images[:, 1:, :, 0], PICTURES[:, 1:])
        assert_array_equal(loaded.recipe.read(tmp_path / "set/0/0.png"), loaded.images[0])


def test_the_training_values_tell_white_where_the_recipe_does_not(tmp_path):
    deep, labels = data.load(pictures(tmp_path / "12", 4095)).arrays()
    model = pyconv.models.convnet((16, 16, 1), 2, seed=0)
    model.fit(deep, labels, verbose=0)
    assert_array_equal(model.prepare(pictures(tmp_path / "8", 255) / "0/0.png"), deep[0])
    model.recipe, model.input_range = Recipe(depth="uint8"), (0, 16)
    assert_array_equal(model.prepare(tmp_path / "12/0/0.png"), np.rint(deep[0] / 257))


def test_new_settings_are_saved_only_where_they_are_used():
    released = {
        "size",
        "channels",
        "resize",
        "crop_fraction",
        "interpolation",
        "depth",
        "mask_values",
    }
    assert settings_of(Recipe(mask_values=(0, 255))).keys() == released
    assert settings_of(Recipe(white=4095)).keys() == released | {"white"}


def test_a_cached_set_tries_its_failures_again(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES_IN_MEMORY", 0)
    folder = pictures(tmp_path / "set", 255)
    save(folder / "0/odd.bmp", PICTURES[0])

    def exhausted(*_):
        raise MemoryError

    with monkeypatch.context() as short:
        short.setattr(decoding, "_with_pillow", exhausted)
        assert "not enough memory" in load_quietly(folder).skipped[0][1]
        short.setattr(decoding, "_png", exhausted)
        assert len(load_quietly(folder)) == 12
    assert len(data.load(folder)) == 13
