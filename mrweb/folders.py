from pathlib import Path


def shipped(name: str) -> Path:
    """A top-level folder of the checkout, which the wheel carries inside the package."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "shipped" / name
    return in_wheel if in_wheel.is_dir() else package.parent / name
