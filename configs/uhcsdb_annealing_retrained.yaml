# The first paper's fully retrained MobileNetV2, for fit and test: one setting, without a search.
data:
  class_path: texture_lightning.datamodules.UHCSDB
  init_args:
    root: data/uhcsdb
    task: annealing
    equalize: true
    augmentation:
      - class_path: albumentations.Affine
        init_args:
          rotate: [-180, 180]
          shear: [-5, 5]
          translate_percent: [-0.1, 0.1]
          interpolation: 0  # nearest: smoothing would give training tiles a texture of their own
          p: 0.5
      - class_path: albumentations.HorizontalFlip
model:
  backbone: mobilenet_v2
  freeze: none
  pooling: last
  solve_head: false
  class_weighting: none
  learning_rate: 3.0e-4
  optimizer: {class_path: torch.optim.Adam, init_args: {weight_decay: 1.0e-7, fused: true}}
  scheduler: {class_path: torch.optim.lr_scheduler.CosineAnnealingLR, init_args: {T_max: 20}}
early_stopping:
  patience: 20  # the last, slow epochs of the schedule are often the best
