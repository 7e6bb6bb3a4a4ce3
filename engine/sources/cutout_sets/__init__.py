"""A folder of cut-outs: its categories, its text, and the files that are copies or not to be used."""
