"""Train a U-Net on crops of a few large images, and score it on whole ones.

    python examples/unet_masks.py FOLDER

FOLDER holds images/ beside masks/. The last fifth of the files is held out, and not a random
one: neighbouring slices of a stack are nearly alike.
"""

import argparse

import pyconv
from pyconv.data import Augment, Dataset
from pyconv.optimizers import Adam, CosineDecay

EPOCHS, STEPS, BATCH, CROP = 6, 100, 4, 128

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
slices = pyconv.data.load(parser.parse_args().folder)

(images, masks), kept = slices.arrays(), len(slices) * 4 // 5
meaning = {"class_names": slices.class_names, "recipe": slices.recipe}
training = Dataset(images[:kept], masks[:kept], **meaning)
held_out = Dataset(images[kept:], masks[kept:], **meaning)

model = pyconv.models.unet((None, None, images.shape[-1]), len(slices.class_names), seed=0)
model.compile(Adam(CosineDecay(0.003, EPOCHS * STEPS)))
crops = Augment(crop=CROP)
model.fit(training, epochs=EPOCHS, steps_per_epoch=STEPS, batch_size=BATCH, augment=crops)

scores = model.evaluate(held_out)
print(f"Pixel accuracy on {len(held_out)} held-out images: {scores.accuracy:.3f}")
for value, dice in zip(scores.class_names, scores.dice, strict=True):
    print(f"  Dice for mask value {value}: {dice:.3f}")
