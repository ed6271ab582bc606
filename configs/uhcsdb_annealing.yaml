# Annealing time of ultrahigh carbon steel, as four ordered classes, with the recommended model.
data:
  class_path: texture_lightning.datamodules.UHCSDB
  init_args:
    root: data/uhcsdb
    task: annealing
