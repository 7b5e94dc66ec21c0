"""Train a U-Net to mark circles, squares and triangles, then run it on images of another size."""

import pyconv
from pyconv.optimizers import Adam, CosineDecay

EPOCHS, BATCH = 4, 4

scenes, held_out = pyconv.data.load("shapes-masks").split(0.2)
model = pyconv.models.unet((None, None, 3), classes=4, seed=0)
model.compile(Adam(CosineDecay(0.004, EPOCHS * len(scenes) // BATCH)))
model.fit(scenes, epochs=EPOCHS, batch_size=BATCH)
print(f"Mean IoU on held-out images: {model.evaluate(held_out).mean_iou:.3f}")

uneven = pyconv.data.shapes(50, size=(61, 75), masks=True, seed=1)
print(f"Mean IoU at 61×75: {model.evaluate(uneven).mean_iou:.3f}")
