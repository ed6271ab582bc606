# Case 2 with a shift that can be learned: the variance along x is 1 against 1.64.
data:
  class_path: texture_lightning.datamodules.Voronoi
  init_args:
    case: 2
    shift: 0.8
