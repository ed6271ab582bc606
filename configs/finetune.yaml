# Retrain all of MobileNetV2 on your own folder. Every training option is shown once.
data:
  class_path: texture_lightning.datamodules.Folder
  init_args:
    batch_size: 16
    augmentation:
      - class_path: albumentations.SquareSymmetry
      - class_path: albumentations.RandomBrightnessContrast
        init_args: {brightness_limit: 0.1, contrast_limit: 0.1}
model:
  backbone: mobilenet_v2
  weights: pretrained
  freeze: none
  class_weighting: balanced
  learning_rate: 3.0e-5
  optimizer:
    class_path: torch.optim.AdamW
    init_args: {weight_decay: 0.01}
  scheduler:
    class_path: torch.optim.lr_scheduler.ReduceLROnPlateau
    init_args: {patience: 3}
early_stopping:
  patience: 8
trainer:
  max_epochs: 30
