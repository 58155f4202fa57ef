# This preset runs on the engine of the same name. Add a persona row to give it instructions.
[]
