"""SQLite, whose values have types while its columns only suggest them."""
