# The first paper's Table 4. docs/papers.md has the results and the departures from it.
data:
  class_path: texture_lightning.datamodules.Voronoi
  init_args:
    case: 2
    split_by: tile  # each image is one tile, so this holds out whole images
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
  max_epochs: 5
methods:
  grey: {descriptor: grey}
  topology: {descriptor: topology}
  recommended: {}
  textons:
    descriptor: textons
    <<: &forest {classifier: forest, trees: 500, protocol: out_of_bag}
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
        scheduler: {class_path: torch.optim.lr_scheduler.CosineAnnealingLR, init_args: {T_max: 5}}
        learning_rate: 3.0e-4
      backbone: googlenet
      freeze: partial
  mobilenet_v2_partial:
    protocol: holdout
    model: {<<: *retrained, backbone: mobilenet_v2, freeze: partial}
  googlenet_full:
    protocol: holdout
    model: {<<: *retrained, backbone: googlenet, freeze: none}
  mobilenet_v2_full:
    protocol: holdout
    model: {<<: *retrained, backbone: mobilenet_v2, freeze: none}
