"""Random crops of masks with void margins, such as the tiles of images of mixed sizes."""

import numpy as np
import pytest

import pyconv
from pyconv import data, layers
from pyconv.training.feed import feed_for
from pyconv.training.options import FitOptions
from pyconv.training.samples import training_samples


def crops(window, units, part=slice(None)):
    """A batch of 16×16 crops of masks that are void outside the window."""
    images = np.arange(64 * 64, dtype=np.float32).reshape(1, 64, 64, 1).repeat(200, axis=0)
    masks = np.full((200, 64, 64), 255, np.uint8)
    masks[:, *window] = 1
    dataset = data.Dataset(images, masks, ignore_class=255)
    head = layers.Conv2D(units, 1, activation="softmax" if units > 1 else "sigmoid")
    model = pyconv.Sequential([pyconv.Input((None, None, 1)), head])
    samples = training_samples(model, dataset, None, crop=(16, 16, 1))
    feed = feed_for(
        samples, FitOptions(batch_size=200, shuffle=False, augment=data.Augment(crop=16))
    )
    return feed.batch(samples.rows, 0, 0, part)


@pytest.mark.parametrize("units", [1, 2])
def test_crops_cover_the_labels_and_none_of_the_void(units):
    batch, terms = crops(np.s_[:20, 30:54], units)
    assert terms == 200 * 16 * 16
    rows, columns = np.divmod(batch[0][:, 0, 0, 0], 64)
    assert (set(rows), set(columns)) == (set(range(5)), set(range(30, 39)))


def test_a_crop_holds_all_of_a_smaller_image():
    assert crops(np.s_[:10, 57:], 2)[1] == 200 * 10 * 7


def test_a_share_of_the_batch_has_the_same_crops():
    whole, share = (crops(np.s_[:20, :30], 2, part)[0] for part in (slice(None), slice(50, 80)))
    np.testing.assert_array_equal(share[0], whole[0][50:80])
