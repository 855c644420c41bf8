import Stemmer

from engine.sdk import Invalid, Link, Scope, Step, choices, setting
from engine.steps.lowering.stemming import Stemming


class Stem(Step):
    """Cuts each word back to its Snowball stem, so that "runs" and "running" count as one."""

    kind = "stem"
    shorthand = "language"
    example = "english"

    column: str = setting("column", "The word. Its stem replaces it.", "word")
    language: str = setting("choice", "The words' language.", "english", Stemmer.algorithms())

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        if self.language not in Stemmer.algorithms():
            hint = choices(self.language, Stemmer.algorithms(), "languages")
            raise Invalid(f"there is no stemmer for {self.language}.{hint}", "language")
        return Link(scope.columns, [Stemming(column, self.language, scope.columns)])
