from typing import Any

from engine.sdk import Invalid, Link, Scope, Step, setting


class Use(Step):
    """Runs the steps of a shared chain here."""

    kind = "use"
    shorthand = "chain"
    example = {"chain": "words"}

    chain: str = setting("chain", "A chain of this workflow, or of a file that it includes.")
    params: dict[str, Any] = setting("mapping", "Values for the chain's parameters.", {})

    def bind(self, scope: Scope) -> Link:
        # A step that names a chain is replaced by that chain's steps, and so is never bound.
        raise Invalid(f"there is no chain {self.chain}. Define it, or include its file.", "chain")
