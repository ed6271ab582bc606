# Every GPU of one machine. Give it after another config: --config finetune --config multi_gpu
trainer:
  accelerator: gpu
  devices: -1
