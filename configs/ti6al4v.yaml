# Ti-6Al-4V, a folder for each class, on 80x80 tiles, with the recommended model.
data:
  class_path: texture_lightning.datamodules.Ti6Al4V
  init_args:
    root: data/ti6al4v
