"""What runs inside PyTorch: the torch.compile backend, compile_forward and patterns."""

import logging

log = logging.getLogger("tallow")
