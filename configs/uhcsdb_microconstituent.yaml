# The primary microconstituent of ultrahigh carbon steel, with the recommended model.
data:
  class_path: texture_lightning.datamodules.UHCSDB
  init_args:
    root: data/uhcsdb
    task: microconstituent
