# Annealing time in hours, as a number on a log scale, with the recommended model.
data:
  class_path: texture_lightning.datamodules.UHCSDB
  init_args:
    root: data/uhcsdb
    task: annealing_time
    log_target: true
