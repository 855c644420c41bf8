"""DuckDB SQL: quoting, types, users' expressions and the locked connection."""
