# Map constituents from label images. Give --data.table or --data.root, and --data.masks.
data:
  class_path: texture_lightning.datamodules.Folder
  init_args:
    masks: masks # named like the micrographs, with a classes.csv of value,name
    tile_size: auto # the sliding window: 336 pixels
model:
  freeze: all # partial also fine-tunes the last two blocks
baselines:
  methods: [majority, filters]
  trees: 50
