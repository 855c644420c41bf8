"""Looks into an input's files and gives the settings to read them with. All guessing is here."""
