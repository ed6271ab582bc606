# A quick tour: the default model on simulated grains, round in one class and stretched in the other.
data:
  class_path: texture_lightning.datamodules.Voronoi
  init_args:
    case: 2
    shift: 0.8
    images_per_class: 60
