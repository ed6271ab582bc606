"""Tell materials apart by the texture of their micrographs."""
