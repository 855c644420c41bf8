"""SQLite, whose values have types while its columns only suggest them."""

#: A table with a row for each append, written in its transaction. SQLite remembers none by itself.
RECEIPTS = "mrweb_receipts"
