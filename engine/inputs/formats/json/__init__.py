"""`jsonl` and `json`: an object a record."""
