"""`csv`: separated text. `careful` handles any record, and `fast` a split that is all clean."""
