"""Previews, as PNG sheets and self-contained HTML pages. `shell` and `charts` know nothing of datasets."""
