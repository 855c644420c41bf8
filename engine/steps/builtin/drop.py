from engine.sdk import Invalid, Link, Names, Scope, Select, Step, passing, setting


class Drop(Step):
    """Removes these columns, and keeps the rest."""

    kind = "drop"
    shorthand = "columns"
    bare = True
    example = ["note"]

    columns: Names = setting("columns", "Pick the columns to remove.", min_length=1)

    def bind(self, scope: Scope) -> Link:
        dropped = {scope.column(column, "columns") for column in self.columns}
        kept = {column: type_ for column, type_ in scope.columns.items() if column not in dropped}
        if not kept:
            raise Invalid("this leaves no column. Keep one.", "columns")
        return Link(kept, [Select(passing(kept))])
