"""The selective scan of both Mamba networks. `interface.selective_scan` is the way in."""
