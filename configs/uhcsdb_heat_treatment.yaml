# The Hollomon-Jaffe parameter of spheroidised ultrahigh carbon steel, with the recommended model.
data:
  class_path: texture_lightning.datamodules.UHCSDB
  init_args:
    root: data/uhcsdb
    task: heat_treatment
