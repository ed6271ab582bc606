# 100 against 105 simulated grains. The images are drawn from the seed.
data:
  class_path: texture_lightning.datamodules.Voronoi
  init_args:
    case: 1
baselines:
  methods: [majority, grey, glcm, lbp, textons, signature, topology, frozen]
