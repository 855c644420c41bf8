from typing import Literal

from engine.sdk import Expression, Link, Scope, Select, Step, literal, name, setting
from engine.steps.lowering.stopword_lists import LISTS


class Stopwords(Step):
    """Drops the rows whose word is a common one, such as "the", in any letter case."""

    kind = "stopwords"
    shorthand = "language"
    example = "english"

    column: str = setting("column", "The word.", "word")
    language: Literal["english", "french", "german", "spanish"] = setting(
        "choice", "Whose common words to drop.", "english"
    )
    words: list[str] | None = setting(
        "words", "Your own words to drop, in place of a language's.", None
    )

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        words = list(self.words or ())
        if self.words is None or "language" in self.model_fields_set:
            words += LISTS[self.language].split()
        listed = ", ".join(f"lower({literal(word)})" for word in sorted(set(words))) or "NULL"
        sql = f"(lower({name(column)}) IN ({listed})) IS NOT TRUE"
        return Link(scope.columns, [Select(where=Expression(sql, frozenset({column})))])
