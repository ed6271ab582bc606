# The first paper's Table 5, and the same methods with micrographs and specimens held out.
# docs/papers.md has the results and the departures from the paper.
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
repeats: 1
trainer:
  max_epochs: 20
early_stopping:
  patience: 40  # the last, slow epochs of the schedule are often the best
methods:
  grey: {descriptor: grey}
  recommended: {}
  textons:
    descriptor: textons
    <<: &forest {classifier: forest, trees: 500, protocol: out_of_bag}
  # The paper leaves the scaling and the frequency open.
  textons_unscaled:
    <<: *forest
    descriptor:
      class_path: texture_lightning.descriptors.Textons
      init_args: {scale_responses: false}
  textons_doubled:
    <<: *forest
    descriptor:
      class_path: texture_lightning.descriptors.Textons
      init_args: {frequency: 2}
  textons_unscaled_doubled:
    <<: *forest
    descriptor:
      class_path: texture_lightning.descriptors.Textons
      init_args: {scale_responses: false, frequency: 2}
  googlenet_frozen:
    <<: *forest
    descriptor:
      class_path: texture_lightning.descriptors.NetworkFeatures
      init_args: {backbone: googlenet}
  mobilenet_v2_frozen:
    <<: *forest
    descriptor:
      class_path: texture_lightning.descriptors.NetworkFeatures
      init_args: {backbone: mobilenet_v2}
  googlenet_partial:
    protocol: holdout
    model:
      <<: &retrained
        pooling: last
        solve_head: false
        class_weighting: none
        optimizer: {class_path: torch.optim.Adam, init_args: {weight_decay: 1.0e-7, fused: true}}
        scheduler: {class_path: torch.optim.lr_scheduler.CosineAnnealingLR, init_args: {T_max: 20}}
        learning_rate: 3.0e-4
      backbone: googlenet
      freeze: partial
  mobilenet_v2_partial:
    protocol: holdout
    model: {<<: *retrained, backbone: mobilenet_v2, freeze: partial}
  googlenet_full:
    <<: &searched
      protocol: holdout
      repeats: 3
      levels: [tile]
      # Each split's validation tiles choose the rate and the epoch.
      grid: {learning_rate: [1.0e-5, 1.0e-4, 3.0e-4, 1.0e-3]}
      trainer: {max_epochs: 40}
    model:
      <<: &long
        <<: *retrained
        freeze: none
        scheduler: {class_path: torch.optim.lr_scheduler.CosineAnnealingLR, init_args: {T_max: 40}}
      backbone: googlenet
  mobilenet_v2_full:
    <<: *searched
    model: {<<: *long, backbone: mobilenet_v2}
