"""A call of Hadoop Streaming: as a workflow, and what Hadoop does around its tasks."""

from engine.hadoop.flags import OUTPUT, Translation, translate
from engine.hadoop.saving import save
from engine.hadoop.staging import finish_parts, staged

__all__ = ["OUTPUT", "Translation", "finish_parts", "save", "staged", "translate"]
