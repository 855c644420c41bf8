"""Tables as inputs and as destinations. Each kind of database has `reading.py` and `loading.py`.

A database is not a format: a split may be read twice, and a query would not give the same rows. So
`extracts.py` copies one snapshot into Parquet, and the run reads that.
"""
