"""From a checked workflow to a plan, by named passes that give their reasons."""
