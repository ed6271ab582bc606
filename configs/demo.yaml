# A quick tour: a small network, partly retrained, on a few hundred simulated images.
data:
  class_path: texture_lightning.datamodules.Voronoi
  init_args:
    images_per_class: 300
model:
  backbone: resnet18
  freeze: partial
trainer:
  max_epochs: 4
baselines:
  methods: [majority, grey, glcm, lbp, textons, signature, topology, frozen]
