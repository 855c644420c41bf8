"""What the designer asks of the engine: the palette, checks as you type, and previews."""

from engine.design.catalog import catalog
from engine.design.describe import describe
from engine.design.preview import preview, trial

__all__ = ["catalog", "describe", "preview", "trial"]
