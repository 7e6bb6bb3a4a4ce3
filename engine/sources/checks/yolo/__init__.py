"""What only a whole set of YOLO rows tells: their columns, their class list, and what their outlines are."""
