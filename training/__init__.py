"""Makes the weights of `auto`'s cell from simulated sensors. Run it with `make train`."""
