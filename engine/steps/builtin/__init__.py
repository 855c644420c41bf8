"""The steps that come with mrweb. Each module declares its namesake."""
