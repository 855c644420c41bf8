"""PostgreSQL, read through ADBC and loaded by COPY."""
