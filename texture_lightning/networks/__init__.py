"""Backbones, pooling and the head, as plain `nn.Module`s."""
