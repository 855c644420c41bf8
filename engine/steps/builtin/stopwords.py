from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Scope,
    Select,
    Step,
    choices,
    literal,
    name,
    setting,
)
from engine.steps.lowering.stopword_lists import LANGUAGES, stop_words


class Stopwords(Step):
    """Drops the rows whose word is a common one, such as "the", in any letter case."""

    kind = "stopwords"
    shorthand = "language"
    example = "english"

    column: str = setting("column", "The word.", "word")
    language: str = setting("choice", "Whose common words to drop.", "english", LANGUAGES)
    words: list[str] | None = setting(
        "words", "Your own words to drop, in place of a language's.", None
    )

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        if self.language not in LANGUAGES:
            hint = choices(self.language, LANGUAGES, "languages")
            raise Invalid(f"there is no list for {self.language}.{hint}", "language")
        words = list(self.words or ())
        if self.words is None or "language" in self.model_fields_set:
            words += stop_words(self.language)
        listed = ", ".join(f"lower({literal(word)})" for word in sorted(set(words))) or "NULL"
        sql = f"(lower({name(column)}) IN ({listed})) IS NOT TRUE"
        return Link(scope.columns, [Select(where=Expression(sql, frozenset({column})))])
