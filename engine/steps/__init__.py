"""Steps: the settings that users write, and the operations that each kind of step gives."""
