"""Where a method runs. Cheap to import."""

DEVICES = ("cpu", "cuda")


def require_device(name: str) -> None:
    """Fail now, with the cause and the remedy, if the device cannot be used."""
    if name == "cuda":
        from embedgraph.compute.cuda.gpu import open_gpu

        open_gpu()
