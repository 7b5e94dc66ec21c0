"""Fit a new last layer on ImageNet's ResNet-18 to a few hundred photos.

    python examples/fine_tune.py FOLDER

FOLDER holds a sub-folder for each class, or train/ and val/ that each do.
"""

import argparse

import pyconv
from pyconv.optimizers import Adam

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
folder = parser.parse_args().folder

# The publisher's recipe sizes and crops the photos as the weights expect.
recipe = pyconv.models.resnet18(weights="imagenet").recipe
photos = pyconv.data.load(folder, recipe=recipe)
training, validation = (photos, photos.validation) if photos.validation else photos.split(0.2)

# Every layer but the new one is frozen.
model = pyconv.models.resnet18(classes=len(photos.class_names), weights="imagenet", seed=0)
model.compile(Adam(0.003))
history = model.fit(training, epochs=10, batch_size=32, validation_data=validation).history
print(f"Validation accuracy: {history['val_accuracy'][-1]:.3f}")
