"""Train a SegNet to mark circles, squares and triangles, and score each class."""

import pyconv
from pyconv.optimizers import Adam, CosineDecay

EPOCHS, BATCH = 5, 4

scenes, held_out = pyconv.data.load("shapes-masks").split(0.2)
model = pyconv.models.segnet(scenes.image_shape, classes=4, depth=4, seed=0)
model.compile(Adam(CosineDecay(0.005, EPOCHS * len(scenes) // BATCH)))
model.fit(scenes, epochs=EPOCHS, batch_size=BATCH)

scores = model.evaluate(held_out)
print(f"Mean IoU on held-out images: {scores.mean_iou:.3f}")
for name, iou in zip(scores.class_names, scores.iou, strict=True):
    print(f"  {name:<12}{iou:.3f}")
