"""What goes behind the objects: generated textures, photos, or annotated host photos."""
